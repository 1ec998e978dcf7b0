export { didFingerprint, didFromPublicKey, publicDidForPrivateKey, rawPublicKey } from "../ed25519/keys.ts";
export { base58btcDecode, base58btcEncode } from "../protocol/base58.ts";
export { didFromRawPublicKey, rawPublicKeyFromDid } from "../protocol/did.ts";
export type { Delegation, MailAddress } from "../protocol/did-note.ts";
export type { Filter } from "../protocol/filter.ts";
export { rawJsonField } from "../protocol/json.ts";
export type { Receipt } from "../protocol/receipt.ts";
export { MAX_TEXT_CHARS, MAX_VALUE_CHARS, revealHidden, sweepSingleLine } from "../protocol/text.ts";
export type { Claims, ListedTask, Task, Tasks } from "./api/claims.ts";
export type { NoteCondition } from "./api/conditions.ts";
export type { Named } from "./api/connection.ts";
export {
  type DelegateOptions,
  type Dids,
  type Profile,
  type PublishOptions,
  type RegisterOptions,
  verifyDelegation,
} from "./api/dids.ts";
export * from "./api/evidence.ts";
export { type ExportedRecord, parseExport, type RoomExport } from "./api/export.ts";
export type { Feed, Inbox } from "./api/feed.ts";
export type { Lease, LeaseOptions } from "./api/lease.ts";
export type { Channel, Invitation, Letter, Mail, SendOptions } from "./api/mail.ts";
export type { Note } from "./api/note-reading.ts";
export type { Notes, NoteWritten, SetOptions } from "./api/notes.ts";
export type { Directory, ListOptions, Posted, PostOptions, ReplyOptions, Rooms } from "./api/rooms.ts";
export { wrapUntrusted } from "./api/untrusted.ts";
export type { WatchEvent, WatchOptions, WatchTargets } from "./api/watch.ts";
export { type ClientOptions, TechnocoreClient } from "./client.ts";
export type {
  SignedSay,
  SignedWriteResult,
  SubscribeOptions,
  SubscriptionMessage,
  WriteResult,
} from "./compat/technocore-ts.ts";
export * from "./core/errors.ts";
export * from "./core/evidence.ts";
export type { FetchLike } from "./core/exchange.ts";
export type { FollowOptions } from "./core/follow.ts";
export type { Message, ReadOptions, RoomPage } from "./core/pages.ts";
export type { ServerInfo } from "./core/server-info.ts";
export type { BodyInfo, BodyOptions } from "./core/team/bodies.ts";
export type { Claim, NextOptions, TakeOptions, TaskRef } from "./core/team/claims.ts";
export type { FeedMessage, FeedOptions, FeedPage, InboxOptions, InboxPage } from "./core/team/feed.ts";
export type { ActiveName, Start } from "./core/team/overview.ts";
export type { WaitOptions } from "./core/team/waiting.ts";
export {
  decryptRoomMessage,
  encryptRoomMessage,
  generateX25519,
  type Handshake,
  type HandshakeOptions,
  openHandshake,
  sealHandshake,
} from "./keys/e2e.ts";
export { type Identity, type IdentityOptions, loadIdentity } from "./keys/identity.ts";
export { generateKeyFile, type KeyOptions, loadPrivateKey } from "./keys/key-files.ts";
export type { LetterProblem } from "./keys/letters.ts";
export { loadMailbox, type Mailbox, type MailboxOptions, savedNoteFile } from "./keys/mailbox-files.ts";
export { NonceManager } from "./keys/nonces.ts";
export * from "./keys/signing.ts";

/** Part of the technocore-ts API. The test suite holds both algorithms to their vectors. */
export const SWEEP_SPEC_VERIFIED = true;
export const E2E_SPEC_VERIFIED = true;
