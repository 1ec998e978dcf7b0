import { didFingerprint, didNoteOf } from "../../ed25519/keys.ts";
import { Verifier } from "../../ed25519/verify.ts";
import { isDid, rawPublicKeyFromDid } from "../../protocol/did.ts";
import {
  type Delegation,
  delegationPayload,
  formatDidNote,
  latestDelegations,
  parseDidNote,
  SCOPE_PATTERN,
} from "../../protocol/did-note.ts";
import { isName } from "../../protocol/names.ts";
import { takesSignedNotes } from "../compat/python-server.ts";
import { addDelegation, trustedPart } from "../core/delegations.ts";
import { TechnocoreError } from "../core/errors.ts";
import { signingKeyOf } from "../keys/identity.ts";
import { type Connection, signerOf } from "./connection.ts";
import type { Note } from "./note-reading.ts";
import { Notes } from "./notes.ts";

export interface Profile {
  did: string;
  /** Whether the DID itself signed the note. If not, anyone may have written `mailbox` and `x25519`. */
  signed: boolean;
  mailbox: string | undefined;
  /** The public key to encrypt to, in base64url. */
  x25519: string | undefined;
  /** For each agent, the latest one whose signature verifies. It may have expired. */
  delegations: Delegation[];
}

export interface RegisterOptions {
  x25519?: string | undefined;
  mailbox?: string | undefined;
  /** A value that you published before and kept yourself, as in `did-note.txt`. Its fields are kept. */
  previous?: string | undefined;
}

export interface DelegateOptions extends Pick<RegisterOptions, "previous"> {
  /** `*`, `r:<room>` or `kv:<ns>`. */
  scope: string;
  /** A time in the past revokes the delegation. */
  expires: Date;
}

const X25519_KEY = /^[\w-]{43}$/;
const LEGACY_NAMESPACE = "did";

const verify = (did: string, payload: string, sig: string): boolean =>
  isDid(did) && new Verifier(did).verify(payload, sig);

/** Whether `root` signed this delegation. */
export function verifyDelegation(root: string, delegation: Delegation): boolean {
  return verify(root, delegationPayload(root, delegation), delegation.sig);
}

/** `client.dids` */
export class Dids {
  readonly #connection: Connection;
  readonly #notes: Notes;

  constructor(connection: Connection) {
    this.#connection = connection;
    this.#notes = new Notes(connection);
  }

  /** What a DID has published, or `undefined` if it has no note. */
  async resolve(did: string): Promise<Profile | undefined> {
    rawPublicKeyFromDid(did);
    const { ns, key } = didNoteOf(did);
    const note =
      (await this.#notes.get(ns, key)) ?? (await this.#notes.get(LEGACY_NAMESPACE, didFingerprint(did)));
    const parsed = parseDidNote(note?.value ?? "");
    if (parsed.did !== did) return undefined;
    const [mailbox = "", x25519 = ""] = [parsed.tokens.get("mailbox"), parsed.tokens.get("x25519")];
    return {
      did,
      signed: note?.signedBy === did,
      mailbox: isName(mailbox) ? mailbox : undefined,
      x25519: X25519_KEY.test(x25519) ? x25519 : undefined,
      delegations: (await trustedPart(did, note?.value ?? "", false, verify)).delegations,
    };
  }

  /**
   * Publishes or refreshes the identity's DID note, signed where the server allows it.
   * @returns the note's value.
   */
  async register({ x25519, mailbox, previous }: RegisterOptions = {}): Promise<string> {
    if (x25519 !== undefined && !X25519_KEY.test(x25519))
      throw new TechnocoreError("x25519 must be a public key of 32 bytes in base64url.");
    if (mailbox !== undefined && !isName(mailbox))
      throw new TechnocoreError("the mailbox must be a room's name, such as mb-p-<random>.");
    return this.#publish(previous, { ...(x25519 && { x25519 }), ...(mailbox && { mailbox }) }, []);
  }

  /**
   * Lets another key act for the identity, in place of any earlier delegation to it.
   * @returns the note's value.
   */
  async delegate(agent: string, { scope, expires, previous }: DelegateOptions): Promise<string> {
    const identity = signerOf(this.#connection);
    rawPublicKeyFromDid(agent);
    if (!SCOPE_PATTERN.test(scope))
      throw new TechnocoreError("a scope must be *, r:<room> or kv:<namespace>.");
    if (!(expires.getTime() >= 0)) throw new TechnocoreError("expires must be a valid date.");
    const existing = (await this.resolve(identity.did))?.delegations ?? [];
    const terms = { agent, scope, expires: String(Math.floor(expires.getTime() / 1000)) };
    const all = await addDelegation(signingKeyOf(identity, "delegate/"), existing, terms);
    const issued = all.filter((each) => each.agent === agent);
    return this.#publish(previous, {}, issued);
  }

  /** Whether `root` lets `agent` act for it in `scope`, such as `r:lobby`, at this moment. */
  async isDelegated(root: string, agent: string, scope: string): Promise<boolean> {
    const delegation = (await this.resolve(root))?.delegations.find((each) => each.agent === agent);
    return (
      !!delegation &&
      ["*", scope].includes(delegation.scope) &&
      Number(delegation.expires) * 1000 > Date.now()
    );
  }

  async #publish(
    previous: string | undefined,
    tokens: Record<string, string>,
    delegations: Delegation[],
  ): Promise<string> {
    const { did } = signerOf(this.#connection);
    const { ns, key } = didNoteOf(did);
    const kept = await trustedPart(did, previous ?? "", parseDidNote(previous ?? "").did === did, verify);
    const merge = async (note: Note | undefined): Promise<string> => {
      const old = await trustedPart(did, note?.value ?? "", note?.signedBy === did, verify);
      return formatDidNote({
        did,
        tokens: new Map([...old.tokens, ...kept.tokens, ...Object.entries(tokens)]),
        delegations: latestDelegations([...old.delegations, ...kept.delegations, ...delegations]),
      });
    };
    const signed = await takesSignedNotes(this.#connection.transport);
    return (await this.#notes.update(ns, key, merge, { signed })).value;
  }
}
