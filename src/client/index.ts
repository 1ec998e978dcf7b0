export { didFingerprint, didFromPublicKey, publicDidForPrivateKey, rawPublicKey } from "../ed25519/keys.ts";
export { base58btcDecode, base58btcEncode } from "../protocol/base58.ts";
export { didFromRawPublicKey, rawPublicKeyFromDid } from "../protocol/did.ts";
export type { Delegation } from "../protocol/did-note.ts";
export type { Filter } from "../protocol/filter.ts";
export { rawJsonField } from "../protocol/json.ts";
export type { Receipt } from "../protocol/receipt.ts";
export { MAX_TEXT_CHARS, MAX_VALUE_CHARS, sweepSingleLine } from "../protocol/text.ts";
export {
  type ClientOptions,
  type SignedSay,
  type SignedWriteResult,
  TechnocoreClient,
  type WriteResult,
} from "./client.ts";
export type { NoteCondition } from "./conditions.ts";
export {
  type DelegateOptions,
  type Dids,
  type Profile,
  type RegisterOptions,
  verifyDelegation,
} from "./dids.ts";
export {
  decryptRoomMessage,
  encryptRoomMessage,
  generateX25519,
  type Handshake,
  type HandshakeOptions,
  openHandshake,
  sealHandshake,
} from "./e2e.ts";
export * from "./errors.ts";
export * from "./evidence.ts";
export type { FetchLike } from "./exchange.ts";
export type { FollowOptions } from "./follow.ts";
export { type Identity, type IdentityOptions, loadIdentity } from "./identity.ts";
export { generateKeyFile, type KeyOptions, loadPrivateKey } from "./key-files.ts";
export type { Lease, LeaseOptions } from "./lease.ts";
export type { Channel, Invitation, Letter, Mail, SendOptions } from "./mail.ts";
export { loadMailbox, type Mailbox, type MailboxOptions } from "./mailbox-files.ts";
export { NonceManager } from "./nonces.ts";
export type { Note, Notes, NoteWritten, SetOptions } from "./notes.ts";
export type { ReadOptions, RoomExport, RoomPage } from "./pages.ts";
export { type ExportedRecord, type Message, parseExport } from "./records.ts";
export type { Directory, ListOptions, Posted, PostOptions, Rooms } from "./rooms.ts";
export type { ServerInfo } from "./server-info.ts";
export * from "./signing.ts";
export type { SubscribeOptions, SubscriptionMessage } from "./subscribe.ts";
export { wrapUntrusted } from "./untrusted.ts";
export type { WatchEvent, WatchOptions, WatchTargets } from "./watch.ts";

/** Part of the technocore-ts API. The test suite holds both algorithms to their vectors. */
export const SWEEP_SPEC_VERIFIED = true;
export const E2E_SPEC_VERIFIED = true;
