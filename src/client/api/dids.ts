import { didFingerprint, didNoteOf, signPayload } from "../../ed25519/keys.ts";
import { Verifier } from "../../ed25519/verify.ts";
import { isDid, rawPublicKeyFromDid } from "../../protocol/did.ts";
import {
  type Delegation,
  delegationPayload,
  hasAddress,
  isLive,
  isSameAddress,
  type MailAddress,
  parseDidNote,
  plainAddress,
  retirementNote,
  retirementPayload,
  SCOPE_PATTERN,
  X25519_PATTERN,
} from "../../protocol/did-note.ts";
import { isName } from "../../protocol/names.ts";
import { takesSignedNotes } from "../compat/python-server.ts";
import { byNonce, type CheckedNote, checkNote, currentDelegations } from "../core/dids/records.ts";
import { type Change, earlyExpiryWarning, reviseNote } from "../core/dids/revise.ts";
import { RefusedError, RetiredKeyError, TechnocoreError } from "../core/errors.ts";
import type { Transport } from "../core/transport.ts";
import { type Identity, signingKeyOf } from "../keys/identity.ts";
import { claimMailbox, mailboxOwner, usableMailbox } from "../keys/mailbox-files.ts";
import { SeenRecords } from "../keys/seen-records.ts";
import { type Connection, signerOf } from "./connection.ts";
import type { Note } from "./note-reading.ts";
import { Notes } from "./notes.ts";

export interface Profile {
  did: string;
  /** Whether the DID signed `mailbox` and `x25519`, in an `e2e:` record or with the whole note. */
  signed: boolean;
  mailbox: string | undefined;
  /** The public key to encrypt to, in base64url. */
  x25519: string | undefined;
  /** For each agent, the latest one whose signature verifies. It may have expired. */
  delegations: Delegation[];
  /** Set if the DID has retired its key. It then has no mailbox and no delegations. */
  retired?: true;
  /** Set if the note's mailbox is older than one that this client has seen. It is then left out. */
  outdated?: true;
}

export interface PublishOptions {
  /** A value that you published before and kept yourself, as in `did-note.txt`. Newer signed state wins over it. */
  previous?: string | undefined;
  /** Go on where the change would otherwise throw a `WouldReplaceError`. */
  replace?: boolean | undefined;
  /** Asked whether to sign a mailbox that is in your note unsigned, if you have no other. By default it is dropped. */
  keepUnsigned?: ((address: MailAddress) => boolean | Promise<boolean>) | undefined;
  /** Hears what the owner should know, such as that a mailbox was dropped. By default this is a process warning. */
  onWarning?: ((warning: string) => void) | undefined;
}

export interface RegisterOptions extends PublishOptions, MailAddress {}

export interface DelegateOptions extends PublishOptions {
  /** `*`, `r:<room>` or `kv:<ns>`. */
  scope: string;
  /** A time in the past revokes the delegation. */
  expires: Date;
}

const LEGACY_NAMESPACE = "did";

const verify = (did: string, payload: string, sig: string): boolean =>
  isDid(did) && new Verifier(did).verify(payload, sig);

const warn = (warning: string): void => process.emitWarning(warning);

/** Whether `root` signed this delegation. */
export function verifyDelegation(root: string, delegation: Delegation): boolean {
  return verify(root, delegationPayload(root, delegation), delegation.sig);
}

/** The parts of one client share what they have seen, also where it is not on disk. */
const seenBy = new WeakMap<Transport, SeenRecords>();

/** `client.dids` */
export class Dids {
  readonly #connection: Connection;
  readonly #notes: Notes;
  readonly #seen: SeenRecords;

  constructor(connection: Connection, stateDirectory = connection.identity?.stateDirectory) {
    this.#connection = connection;
    this.#notes = new Notes(connection);
    this.#seen = seenBy.get(connection.transport) ?? new SeenRecords(stateDirectory);
    seenBy.set(connection.transport, this.#seen);
  }

  /** What a DID has published, or `undefined` if it has no note. */
  async resolve(did: string): Promise<Profile | undefined> {
    rawPublicKeyFromDid(did);
    const { ns, key } = didNoteOf(did);
    const { note, exists } = await this.#check(did, await this.#notes.get(ns, key));
    const seen = this.#seen.of(did);
    const blank = { did, signed: true, mailbox: undefined, x25519: undefined, delegations: [] };
    if (seen.retirements.length > 0) return { ...blank, retired: true };
    if (!exists) return undefined;

    const [[record], [best]] = [note.addresses, seen.addresses];
    const { mailbox, x25519 } = record ?? plainAddress(note.tokens);
    const isBest = best !== undefined && isSameAddress(best, { mailbox, x25519 });
    const signed = note.isSigned || record !== undefined || isBest;
    const profile = { ...blank, signed, delegations: currentDelegations(note, seen) };
    const isOutdated =
      best && !isBest && hasAddress({ mailbox, x25519 }) && (!record || byNonce(record, best) < 0);
    return isOutdated ? { ...profile, outdated: true } : { ...profile, mailbox, x25519 };
  }

  /**
   * Publishes or refreshes the identity's DID note. Its mailbox is signed on every server, and the whole note where
   * the server allows it.
   * @returns the note's value.
   */
  async register({ x25519, mailbox, ...options }: RegisterOptions = {}): Promise<string> {
    if (x25519 !== undefined && !X25519_PATTERN.test(x25519))
      throw new TechnocoreError("x25519 must be a public key of 32 bytes in base64url.");
    if (mailbox !== undefined && !isName(mailbox))
      throw new TechnocoreError("the mailbox must be a room's name, such as mb-p-<random>.");
    if (belongsToAnother(signerOf(this.#connection), x25519)) {
      throw new TechnocoreError(
        'that mailbox belongs to another key in the same folder. Get your own with "technocore mail setup" or client.mail.mailbox({ create: true }).',
      );
    }
    try {
      return await this.#publish({ address: { x25519, mailbox } }, options);
    } catch (error) {
      if (!(error instanceof RetiredKeyError) || hasAddress({ x25519, mailbox })) throw error;
      (options.onWarning ?? warn)("This key is retired, so its note says only that.");
      return this.retire();
    }
  }

  /**
   * Lets another key act for the identity. An agent has one delegation at a time.
   * @returns the note's value.
   * @throws {WouldReplaceError} if the agent has one for another scope, unless `replace` is set.
   */
  async delegate(agent: string, { scope, expires, ...options }: DelegateOptions): Promise<string> {
    rawPublicKeyFromDid(agent);
    if (!SCOPE_PATTERN.test(scope))
      throw new TechnocoreError("a scope must be *, r:<room> or kv:<namespace>.");
    if (!(expires.getTime() >= 0)) throw new TechnocoreError("expires must be a valid date.");
    const delegation = { agent, scope, expires: String(Math.floor(expires.getTime() / 1000)) };
    const value = await this.#publish({ delegation }, options);
    const warning = earlyExpiryWarning(
      delegation,
      (await this.#connection.transport.info()).retentionSeconds,
    );
    if (warning) (options.onWarning ?? warn)(`${warning} To keep it, run "technocore register" daily.`);
    return value;
  }

  /** Whether `root` lets `agent` act for it in `scope`, such as `r:lobby`, at this moment. */
  async isDelegated(root: string, agent: string, scope: string): Promise<boolean> {
    const delegation = (await this.resolve(root))?.delegations.find((each) => each.agent === agent);
    return !!delegation && ["*", scope].includes(delegation.scope) && isLive(delegation);
  }

  /**
   * Says for good that the identity's key must not be trusted, which ends its mailbox and its delegations.
   * @returns the note's value. Anyone who has it can publish it, on any server.
   */
  async retire(): Promise<string> {
    const identity = signerOf(this.#connection);
    const { did, privateKey } = identity;
    const value = retirementNote(did, signPayload(privateKey, retirementPayload(did)));
    const { ns, key } = didNoteOf(did);
    // The write is unsigned, because a thief can use up the key's nonces. An older server asks for a signature.
    await this.#notes.set(ns, key, value).catch((error) => {
      if (!(error instanceof RefusedError) || error.code !== "signed-note") throw error;
      return this.#notes.set(ns, key, value, { signed: true });
    });
    this.#seen.add(did, parseDidNote(value));
    pinMailboxOwner(identity);
    return value;
  }

  /** Verifies and remembers a DID's note, or failing that the one at the older path. */
  async #check(did: string, current: Note | undefined): Promise<{ note: CheckedNote; exists: boolean }> {
    const { value = "", signedBy } =
      current ?? (await this.#notes.get(LEGACY_NAMESPACE, didFingerprint(did))) ?? {};
    const note = await checkNote(did, value, signedBy === did, verify);
    this.#seen.add(did, note);
    return { note, exists: parseDidNote(value).did === did || note.addresses.length > 0 };
  }

  async #publish(
    change: Pick<Change, "address" | "delegation">,
    { previous = "", replace, keepUnsigned, onWarning = warn }: PublishOptions,
  ): Promise<string> {
    const identity = signerOf(this.#connection);
    const { did, keyDirectory } = identity;
    const { ns, key } = didNoteOf(did);
    const saved = await checkNote(did, previous, true, verify);
    const adopt = async (unsigned: MailAddress): Promise<MailAddress | undefined> =>
      heldAddress(identity, unsigned) ?? ((await keepUnsigned?.(unsigned)) ? unsigned : undefined);
    let dropped: MailAddress | undefined;
    const revise = async (current: Note | undefined): Promise<string> => {
      const { note: published } = await this.#check(did, current);
      const copies = { published, saved, seen: this.#seen.of(did), formerKeys: this.#seen.mailKeysOf(did) };
      const revision = await reviseNote(signingKeyOf(identity, "delegate/"), copies, {
        ...change,
        replace,
        adopt,
      });
      dropped = revision.dropped;
      return revision.value;
    };
    const signed = await takesSignedNotes(this.#connection.transport);
    const { value } = await this.#notes.update(ns, key, revise, { signed });

    const written = parseDidNote(value);
    const [before, after] = [saved, written].map(({ tokens }) => plainAddress(tokens).x25519);
    this.#seen.add(did, written, [before ?? [], after ?? []].flat());
    pinMailboxOwner(identity);
    if (keyDirectory && isInFolder(keyDirectory, after) && claimMailbox(keyDirectory, did) !== did) {
      onWarning(
        'Your note names the mailbox of another key in the same folder, which can read your mail. Run "technocore mail setup" to get your own.',
      );
    }
    if (dropped) onWarning(droppedWarning(dropped));
    return value;
  }
}

/** The saved note may be the only sign of who owns the folder's mailbox, and the caller is about to replace it. */
function pinMailboxOwner({ did, keyDirectory }: Identity): void {
  if (keyDirectory && mailboxOwner(keyDirectory) === did) claimMailbox(keyDirectory, did);
}

const isInFolder = (directory: string, x25519: string | undefined): boolean =>
  x25519 !== undefined && usableMailbox(directory)?.publicKeyB64u === x25519;

function belongsToAnother({ did, keyDirectory }: Identity, x25519: string | undefined): boolean {
  return !!keyDirectory && isInFolder(keyDirectory, x25519) && (mailboxOwner(keyDirectory) ?? did) !== did;
}

/** The identity's own mailbox, if `unsigned` names its key. The room is ours too, since a stranger can swap it. */
function heldAddress(identity: Identity, { x25519 }: MailAddress): MailAddress | undefined {
  const { keyDirectory } = identity;
  if (!keyDirectory || !isInFolder(keyDirectory, x25519) || belongsToAnother(identity, x25519))
    return undefined;
  return { x25519, mailbox: usableMailbox(keyDirectory)?.room };
}

function droppedWarning({ x25519, mailbox }: MailAddress): string {
  const flags = [x25519 && `--x25519=${x25519}`, mailbox && `--mailbox=${mailbox}`].filter(Boolean).join(" ");
  return `Your note named an unsigned mailbox, which anyone may have put there, so it was dropped. Only if you know that it is yours, bring it back with: technocore register ${flags}`;
}
