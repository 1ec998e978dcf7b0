import {
  didNotePath,
  homeFile,
  type Identity,
  lockedUpdate,
  type PublishOptions,
  readTextFile,
  savedNoteFile,
  type TechnocoreClient,
  WouldReplaceError,
} from "../client/internal.ts";
import type { MailAddress } from "../protocol/did-note.ts";
import type { Flags } from "./flags.ts";
import { agrees } from "./input.ts";
import { printNotice } from "./output.ts";
import { connect, identityOf } from "./session.ts";

const copyOf = ({ did, keyDirectory = homeFile("") }: Identity): string => savedNoteFile(keyDirectory, did);

export const savedNote = (identity: Identity): string | undefined =>
  readTextFile(copyOf(identity), "saved DID note")?.trim();

const keepUnsigned = ({ mailbox = "none", x25519 = "none" }: MailAddress): Promise<boolean> =>
  agrees(
    `Your note names the mailbox ${mailbox} and the key ${x25519}, but anyone may have written that. Are they yours?`,
  );

/** Changes the identity's DID note, and saves a copy, because the note can expire or be overwritten. */
export async function publish(
  flags: Flags<"url" | "key" | "state" | "replace">,
  change: (client: TechnocoreClient, options: PublishOptions & { did: string }) => Promise<string>,
): Promise<{ did: string; notePath: string; value: string }> {
  const identity = await identityOf(flags);
  const { did } = identity;
  const previous = savedNote(identity);
  const options = { did, previous, replace: flags.replace, keepUnsigned, onWarning: printNotice };
  const value = await change(connect(flags, identity), options).catch((error) => {
    if (!(error instanceof WouldReplaceError)) throw error;
    throw new Error(`${error.message} Nothing was changed. To go on, add --replace.`);
  });
  if (value !== (previous || did)) lockedUpdate(copyOf(identity), () => `${value}\n`);
  return { did, notePath: didNotePath(did), value };
}
