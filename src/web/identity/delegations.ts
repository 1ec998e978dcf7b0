import { type CheckedNote, checkNote, mergeRecords } from "../../client/core/dids/records.ts";
import { type Change, earlyExpiryWarning, reviseNote } from "../../client/core/dids/revise.ts";
import { ConflictError, WouldReplaceError } from "../../client/core/errors.ts";
import { sha256Hex } from "../../client/core/team/bodies.ts";
import { didNoteAddress, isDid } from "../../protocol/did.ts";
import {
  type Delegation,
  type DidRecords,
  formatDidNote,
  type MailAddress,
  parseDidNote,
  SCOPE_PATTERN,
} from "../../protocol/did-note.ts";
import { notePayload } from "../../protocol/signing.ts";
import type { NoteJson } from "../../protocol/wire.ts";
import { readNote, transport } from "../api/http.ts";
import { replaceNote } from "../notes/write.ts";
import { type Pairs, setAt, storedCell, valueAt } from "../state/cell.ts";
import { type Identity, signingKey, verify } from "./ed25519.ts";

const MAX_ATTEMPTS = 3;

/** What this browser last published for each DID, because the server's copy can expire. */
const savedNotes = storedCell<Pairs<string>>("did-notes", []);

/** A DID's note, and the copies of it from which the next one is made. */
async function readCopies(
  did: string,
): Promise<{ note: NoteJson; published: CheckedNote; saved: CheckedNote }> {
  const { ns, key } = didNoteAddress((await sha256Hex(did)).slice(0, 16));
  const note = await readNote(ns, key);
  const value = note.value ?? "";
  const isSigned = await verify(did, notePayload(ns, key, note.nonce ?? "", value), note.sig ?? "");
  const published = await checkNote(did, value, isSigned, verify);
  return { note, published, saved: await checkNote(did, valueAt(savedNotes.value, did) ?? "", true, verify) };
}

/** The newest records of one's own DID, and whether the server has lost its note. */
export async function readOwnRecords(did: string): Promise<DidRecords & { hasExpired: boolean }> {
  const { note, published, saved } = await readCopies(did);
  const records = mergeRecords(published, saved);
  // A revocation from another device must outlast the note here too.
  if (published.isSigned || records.retirements[0]) save(did, formatDidNote({ ...published, ...records }));
  return { ...records, hasExpired: note.value === null && records.delegations.length > 0 };
}

const save = (did: string, value: string): void => setAt(savedNotes, did, value);

async function adopt(unsigned: MailAddress): Promise<MailAddress | undefined> {
  const { mailbox = "none", x25519 = "none" } = unsigned;
  const question = `Your DID note names the mailbox ${mailbox} and the key ${x25519}, but anyone may have written that. Choose OK to sign them as yours, or Cancel to drop them.`;
  return confirm(question) ? unsigned : undefined;
}

/** Writes the root's note again, which also starts its idle time afresh. @returns its delegations. */
export async function publish(
  root: Identity,
  change: Pick<Change, "delegation" | "replace"> = {},
): Promise<Delegation[]> {
  for (let attempt = 1; ; attempt++) {
    const { note, published, saved } = await readCopies(root.did);
    const copies = { published, saved, seen: mergeRecords() };
    const { value } = await reviseNote(signingKey(root), copies, { ...change, adopt });
    try {
      await replaceNote(note, value, root);
      save(root.did, value);
      return parseDidNote(value).delegations;
    } catch (error) {
      if (!(error instanceof ConflictError) || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}

/**
 * Publishes a delegation, and asks first if it would cancel another. An expiry in the past revokes.
 * @returns all of the root's delegations.
 */
export async function delegate(
  root: Identity,
  delegation: Pick<Delegation, "agent" | "scope" | "expires">,
): Promise<Delegation[]> {
  if (!isDid(delegation.agent)) throw new Error("An agent's DID has 56 characters and starts did:key:z6Mk.");
  if (!SCOPE_PATTERN.test(delegation.scope)) throw new Error("A scope is *, r:<room> or kv:<namespace>.");
  try {
    return await publish(root, { delegation });
  } catch (error) {
    if (!(error instanceof WouldReplaceError)) throw error;
    if (!confirm(`Go on? Note that ${error.message}`)) throw new Error("Nothing was changed.");
    return publish(root, { delegation, replace: true });
  }
}

/** A warning, if this server would delete the note before one of these delegations ends. */
export async function expiryWarning(delegations: Delegation[]): Promise<string | undefined> {
  const { retentionSeconds } = await transport.infoIfKnown();
  return delegations.map((each) => earlyExpiryWarning(each, retentionSeconds)).find(Boolean);
}
