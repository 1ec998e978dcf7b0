import { isPrivate } from "../protocol/names.ts";
import type { RememberedSettings } from "./limits.ts";
import type { Bucket } from "./token-bucket.ts";

// Times are milliseconds since 1970.

/**
 * A row that expires. Moving a row in the expiry index at every write would double the pages that a commit syncs, so
 * the index is on `indexedAt`, which can be older than `writtenAt`. When upkeep meets a row that has been written
 * since, it moves `indexedAt` forward instead of deleting the row.
 */
export interface Expiring {
  writtenAt: number;
  indexedAt: number;
}

export interface Room extends Expiring {
  /** The key of this generation's records. It is negative for an `e-` room, whose records SQLite keeps apart. */
  id: number;
  generation: number;
  /** The newest `seq`. */
  head: number;
  /** The oldest stored `seq`; `head + 1` if every record has expired. */
  oldestSeq: number;
  /** The size of the stored records as JSON lines. */
  bytes: number;
  /**
   * A rounded logarithm of `bytes`, or 0 if nothing can be trimmed. Its index finds the largest rooms, yet seldom
   * changes.
   */
  sizeClass: number;
  /** 1 for a single-message room, which is reaped sooner. */
  isSingle: 0 | 1;
  /** Orders the directory by latest write; `null` for a private room. */
  position: number | null;
  /** The time of the oldest stored record of an ephemeral room, else `null`. */
  expiringSince: number | null;
  /** How many of its records have been redacted. A cache compares this to tell whether its copy is current. */
  edits: number;
  /** Its `head` in the backup that the store was last restored from; 0 if it was not in one. */
  restoredHead: number;
  /** When upkeep must next compare the room with the policy that an operator set for it. `null` without one. */
  policyDueAt: number | null;
}

/** What is remembered of a deleted room, so that its name never reuses a `seq`. `indexedAt` is the time of deletion. */
export interface ReapedRoom extends Expiring {
  generation: number;
  head: number;
}

export interface Note extends Expiring {
  value: string;
  /** From one counter for the whole store, so it also grows across a deletion. */
  rev: number;
  /** When its `ttl` ends, if it has one. */
  expiresAt: number | null;
  /** The DID, nonce and signature of a signed write, separated by spaces. */
  signature: string | null;
  /** The name of the token that it was written with. */
  writtenBy: string | null;
  bodyBytes: number | null;
  bodySha256: string | null;
  /** On a team server every listed note is a task, and is `open` again after each write. */
  task: "open" | "done" | "failed" | null;
  /** The name that it was last handed to as a task, and its revision then. */
  givenTo: string | null;
  givenRev: number | null;
}

/** An agent or person that a team server has seen. */
export interface Name {
  /** The head of the feed when it was first seen. `@all` counts from there. */
  firstPosition: number;
  /** The position in the feed through which it has acknowledged its inbox. */
  acknowledged: number;
  /** When it was last active, to within a minute. 0 if it only has a token. */
  seenAt: number;
}

export interface Claim {
  name: string;
  /** As its holder spelt it, normalized. */
  path: string;
  /** From the counter of note revisions. A renewal keeps it. */
  rev: number;
  ttlMs: number;
  expiresAt: number;
  /** Whether `next` made it, for the task whose key is the path. */
  isTask: 0 | 1;
}

/** Puts the record at a position of the feed into one name's inbox, or into everyone's. */
export interface InboxEntry {
  name: string;
  position: number;
  /** Who wrote the record, and so does not get it through `@all`. */
  writer: string | null;
  /** The record's `at`, if it is in an `e-` room. */
  ephemeralAt: number | null;
}

/**
 * The record that a write with an `id` made. `indexedAt` is the time of the write, and `writtenAt` the record's `ts`.
 */
export interface WriteId extends Expiring {
  seq: number;
  generation: number;
  /** The digest of its text. */
  proof: string;
}

/** A signer's last nonce in one scope. */
export interface SpentNonce extends Expiring {
  nonce: string;
  /** For a message: its `seq` and the digest of its signature, by which a resend is recognised. */
  seq: number | null;
  proof: string | null;
}

/** An access token. Rates that are `null` are the server's. */
export interface Token {
  /** Its SHA-256. The token itself is never stored. */
  hash: string;
  readOnly: 0 | 1;
  rateRead: number | null;
  rateWrite: number | null;
  rateRoomsPerDay: number | null;
  createdAt: number;
}

/** What an operator has set for one room's name. `null` is the server's setting. */
export interface Policy {
  frozen: 0 | 1;
  idleSeconds: number | null;
  maxBytes: number | null;
}

/** The small tables that only an operator changes. */
export const CONTROL_TABLES = ["tokens", "bans", "policies"] as const;
export type ControlTable = (typeof CONTROL_TABLES)[number];

/** Each table's row. All keys are strings. */
export interface Rows {
  /** By name. */
  rooms: Room;
  reapedRooms: ReapedRoom;
  /** By {@link noteId}. */
  notes: Note;
  /** By {@link noteId}. A body is stored as a JSON string, because PostgreSQL's text cannot hold U+0000. */
  noteBodies: { rev: number; json: string };
  /** By name. */
  names: Name;
  /** By `claimKey`. */
  claims: Claim;
  /** By the token's name. It is apart from `tokens`, whose changes make every server drop its caches. */
  tokenUses: { usedAt: number };
  /** By name; only those that hold a note. */
  namespaces: { notes: number };
  /** By {@link nonceId}. */
  nonces: SpentNonce;
  /** By digest of room, writer and id. */
  writeIds: WriteId;
  /** By name. */
  tokens: Token;
  /** By DID or address range. */
  bans: { createdAt: number };
  /** By room. */
  policies: Policy;
  /** By digest of room and text: when recent copies were accepted. An engine may forget these. */
  copies: number[];
  /** By client. An engine may forget these. */
  createBudgets: Bucket;
}

export type TableName = keyof Rows;

/** The row key of a note. A private key gets another separator, so that a scan of `<ns>/` never returns it. */
export function noteId(ns: string, key: string): string {
  return `${ns}${isPrivate(key) ? "!" : "/"}${key}`;
}

export function parseNoteId(id: string): { ns: string; key: string } {
  const split = id.search(/[!/]/);
  return { ns: id.slice(0, split), key: id.slice(split + 1) };
}

/** `scope` is a room's name for messages, and has a slash in it for notes. */
export function nonceId(scope: string, did: string): string {
  return `${scope} ${did}`;
}

export interface RecordSize {
  seq: number;
  /** When its age starts. That is its `ts`, unless a wrong clock has left the room's `ts` far in the future. */
  at: number;
  bytes: number;
}

export interface NewRecord extends RecordSize {
  line: string;
  /** Its place in the feed, if it has one. */
  position?: number | undefined;
  /** Its body as a JSON string, which counts in `bytes`. */
  bodyJson?: string | undefined;
}

/** The latest restore of a store from a backup. */
export interface Restore {
  /** The timeline that it began. */
  timeline: string;
  /** The timeline on which the backup was made, and how many messages the store had taken by then. */
  parent: string;
  messages: number;
  /** The head of the feed in the backup. */
  feedHead: number;
  /** When it was. Generations start from this number too. */
  at: number;
}

/** Counters that change with the data, so that no request has to count it. */
export const COUNTERS = {
  rooms: 0,
  listedRooms: 0,
  openRooms: 0,
  mailboxRooms: 0,
  ownableRooms: 0,
  ephemeralRooms: 0,
  roomBytes: 0,
  listedRoomBytes: 0,
  notes: 0,
  noteBytes: 0,
  /** Rows of used nonces and reaped rooms, which share one cap. */
  remembered: 0,
  writeIds: 0,
  names: 0,
  claims: 0,
  // The rest only ever grow.
  messages: 0,
  roomsCreated: 0,
  reapedIdle: 0,
  reapedStillborn: 0,
  notesWritten: 0,
  topicsWritten: 0,
  /** Redactions and deletions by an operator, after each of which the engine wipes its files. */
  erasures: 0,
  lastRoomId: 0,
  lastPosition: 0,
  lastRev: 0,
  /** The highest position in the feed. */
  feedHead: 0,
};

/** The counters, and the little else that every batch reads. */
export const EMPTY_TOTALS = {
  ...COUNTERS,
  /** When a server was last known to be running. */
  aliveAt: null as number | null,
  /** When the latest grace period began. Nothing counts as older than this; see `grace.ts`. */
  graceFrom: 0,
  /** Those of the latest start. `null` in a store that is new, imported, or last served at format 1. */
  settings: null as RememberedSettings | null,
  restore: null as Restore | null,
  /** Whether some messages or notes are not in the feed or among the tasks, as they were not written by a team server. */
  needsBackfill: false,
  /** The positions that a backfill has given out, and whose messages have yet to be put into inboxes. */
  undelivered: null as { after: number; through: number } | null,
};

export type Totals = typeof EMPTY_TOTALS;

/** The totals that `/stats` calls counters, there in snake case. */
export const LIFETIME_COUNTERS = [
  "messages",
  "roomsCreated",
  "reapedIdle",
  "reapedStillborn",
  "notesWritten",
  "topicsWritten",
] as const;

export type LifetimeCounter = (typeof LIFETIME_COUNTERS)[number];
