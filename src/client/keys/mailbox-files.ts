import { generateKeyPairSync, randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { didFingerprint } from "../../ed25519/keys.ts";
import { isDid } from "../../protocol/did.ts";
import { parseDidNote, plainAddress } from "../../protocol/did-note.ts";
import { isName } from "../../protocol/names.ts";
import { TechnocoreError } from "../core/errors.ts";
import { x25519PublicKeyOf } from "./e2e.ts";
import { createPrivateFile, homeFile, readTextFile, unlessReadOnly } from "./files.ts";
import { loadKeyFile } from "./key-files.ts";
import { lockedUpdate } from "./locked-update.ts";

export interface Mailbox {
  room: string;
  publicKeyB64u: string;
  /** Not enumerable, so that logging a mailbox does not print it. */
  readonly privateKeyB64u: string;
}

export interface MailboxOptions {
  /** Holds `mailbox.key` and `mailbox-room.txt`. By default `FLOP_DIR`, else `~/.flop`. */
  directory?: string | undefined;
  /** Make whichever of the two is missing. */
  create?: boolean | undefined;
}

const KEY_FILE = "mailbox.key";
const OWNER_FILE = "mailbox-owner.txt";
const NOTE_FILE = "did-note.txt";

/** The mailbox at the top of a folder, whoever owns it. `client.mail.mailbox()` finds that of the client's own key. */
export function loadMailbox({ directory = homeFile(""), create }: MailboxOptions = {}): Mailbox {
  const [keyFile, roomFile] = [join(directory, KEY_FILE), join(directory, "mailbox-room.txt")];
  if (create && !existsSync(keyFile)) {
    createPrivateFile(
      keyFile,
      generateKeyPairSync("x25519").privateKey.export({ format: "pem", type: "pkcs8" }).toString(),
    );
  }
  if (create && !existsSync(roomFile))
    createPrivateFile(roomFile, `mb-p-${randomBytes(12).toString("hex")}\n`);

  const { d: privateKeyB64u = "" } = loadKeyFile(keyFile, "x25519").export({ format: "jwk" });
  // Names are lower case, so the case in the file does not matter.
  const room = readTextFile(roomFile, "mailbox file")?.trim().toLowerCase() ?? "";
  if (!isName(room))
    throw new TechnocoreError(
      `${roomFile} must hold one room name. Mend it, or delete it and run "technocore mail setup".`,
    );
  const mailbox = { room, publicKeyB64u: x25519PublicKeyOf(privateKeyB64u), privateKeyB64u };
  return Object.defineProperty(mailbox, "privateKeyB64u", { enumerable: false });
}

// Several signing keys can share a folder. The files at its top belong to one of them, and each of the others has
// the same files in a subfolder that is named by its DID's fingerprint.

const subfolderOf = (directory: string, did: string): string => join(directory, didFingerprint(did));

const hasMailbox = (directory: string): boolean => existsSync(join(directory, KEY_FILE));

/** A folder's mailbox, if it has one that can be used. A damaged one must not stand in the way of a revocation. */
export function usableMailbox(directory: string): Mailbox | undefined {
  try {
    return loadMailbox({ directory });
  } catch (error) {
    if (error instanceof TechnocoreError) return undefined;
    throw error;
  }
}

/** Whose the top mailbox is. A folder without an owner file still tells by the note that was saved beside it. */
export function mailboxOwner(directory: string): string | undefined {
  const path = join(directory, OWNER_FILE);
  const named = readTextFile(path, "mailbox owner file")?.trim();
  if (named !== undefined && !isDid(named))
    throw new TechnocoreError(
      `${path} must hold the DID that owns the mailbox beside it. Mend it, or delete it.`,
    );
  if (named) return named;
  const { did, tokens } = parseDidNote(readTextFile(join(directory, NOTE_FILE), "saved DID note") ?? "");
  const { x25519 } = plainAddress(tokens);
  return x25519 && isDid(did) && x25519 === usableMailbox(directory)?.publicKeyB64u ? did : undefined;
}

/** Gives the top mailbox to `did`, unless it has an owner. @returns its owner. */
export function claimMailbox(directory: string, did: string): string {
  const path = join(directory, OWNER_FILE);
  const owner = (): string => mailboxOwner(directory) ?? did;
  if (!existsSync(path)) unlessReadOnly(() => lockedUpdate(path, () => `${owner()}\n`));
  return owner();
}

/**
 * The folder that has, or will have, the mailbox of `did`.
 * @param publishedKey gives the X25519 key in the DID's note. It settles whether a mailbox of unknown owner is theirs.
 */
export async function mailboxDirectory(
  directory: string,
  did: string,
  { create, publishedKey }: Pick<MailboxOptions, "create"> & { publishedKey(): Promise<string | undefined> },
): Promise<string> {
  const subfolder = subfolderOf(directory, did);
  if (hasMailbox(subfolder)) return subfolder;
  const isFree = !hasMailbox(directory);
  if (isFree && !create) return directory;
  const mayClaim =
    isFree ||
    mailboxOwner(directory) !== undefined ||
    loadMailbox({ directory }).publicKeyB64u === (await publishedKey());
  if (mayClaim && claimMailbox(directory, did) === did) return directory;
  if (create) return subfolder;
  throw new TechnocoreError(
    `no mailbox: the one in ${directory} is not known to be this key's. Run "technocore mail setup" to get your own. If it is yours, put your DID in ${join(directory, OWNER_FILE)}.`,
  );
}

/** The file in which `did` keeps a copy of its note. */
export function savedNoteFile(directory: string, did: string): string {
  const [top, own] = [join(directory, NOTE_FILE), join(subfolderOf(directory, did), NOTE_FILE)];
  const isOurs = (text = ""): boolean => ["", did].includes(parseDidNote(text).did);
  return !existsSync(own) && isOurs(readTextFile(top, "saved DID note")) ? top : own;
}
