import { RateLimitedError, RefusedError, WriteMayHaveLandedError } from "../../client/core/errors.ts";
import { sendSigned } from "../../client/core/nonces.ts";
import { composeMessage } from "../../client/core/team/compose.ts";
import { pause } from "../../client/core/timers.ts";
import { shortDid } from "../../protocol/did.ts";
import type { Json } from "../../protocol/shapes.ts";
import { messagePayload } from "../../protocol/signing.ts";
import { explain, mayPass } from "../api/explain.ts";
import { retryMs, tabHidden } from "../api/follow.ts";
import { requestJson, transport } from "../api/http.ts";
import { identity } from "../identity/current.ts";
import { randomBytes, signingKey, toHex } from "../identity/ed25519.ts";
import { Cell, storedCell } from "../state/cell.ts";
import type { Draft } from "./drafts.ts";
import type { Writer } from "./writer.ts";

export const MAX_UNSENT = 50;
/** After this long the user decides, because the conversation may have moved on. */
const KEEP_TRYING_MS = 10 * 60_000;

/** Its text, writer and write id never change, so the server stores it once however often it is sent. */
export interface Outgoing extends Draft, Writer {
  id: string;
  room: string;
  giveUpAt: number;
  /** Whether an attempt got no answer, and so may have been stored. */
  mayHaveLanded?: boolean | undefined;
  /** Why the last attempt failed. */
  problem?: string | undefined;
  /** Set once only the user can go on. The room's later messages then wait, to keep their order. */
  hasFailed?: boolean;
}

/** The messages that the server has not confirmed, oldest first. They outlast a reload. */
export const outbox = storedCell<Outgoing[]>("outbox", []);
/** The last message that the server confirmed to this tab. */
export const lastSent = new Cell<{ room: string; seq: number; replyTo: Draft["replyTo"] } | undefined>(
  undefined,
);

const roomsSending = new Set<string>();

function change(id: string, changes: Partial<Outgoing>): void {
  outbox.set(outbox.value.map((each) => (each.id === id ? { ...each, ...changes } : each)));
}

export function send(room: string, draft: Draft, writer: Writer): void {
  const id = toHex(randomBytes(12));
  outbox.set([...outbox.value, { ...draft, ...writer, id, room, giveUpAt: Date.now() + KEEP_TRYING_MS }]);
  void sendInOrder(room);
}

export function retry({ id, room }: Outgoing): void {
  const giveUpAt = Date.now() + KEEP_TRYING_MS;
  for (const each of outbox.value) if (each.room === room) change(each.id, { giveUpAt });
  change(id, { hasFailed: false, problem: undefined });
  void sendInOrder(room);
}

export function remove({ id, room }: Outgoing): void {
  outbox.set(outbox.value.filter((each) => each.id !== id));
  void sendInOrder(room);
}

/** Sends what an earlier visit has left, or a tab that has been closed. */
export function resumeSending(): void {
  for (const { room } of outbox.value) void sendInOrder(room);
}

tabHidden.subscribe(() => tabHidden.value || resumeSending());

async function sendInOrder(room: string): Promise<void> {
  if (roomsSending.has(room)) return;
  roomsSending.add(room);
  for (let failures = 0; ; ) {
    const next = outbox.value.find((each) => each.room === room);
    if (!next || next.hasFailed) break;
    if (Date.now() > next.giveUpAt) {
      change(next.id, { hasFailed: true, problem: next.problem ?? "It has waited too long." });
      break;
    }
    try {
      await post(next);
      remove(next);
      failures = 0;
    } catch (error) {
      const asksForLongWait = error instanceof RateLimitedError && error.code === "create-limited";
      const hasFailed = !mayPass(error) || asksForLongWait;
      const mayHaveLanded = next.mayHaveLanded || error instanceof WriteMayHaveLandedError;
      change(next.id, { problem: explain(error), hasFailed, mayHaveLanded });
      if (!hasFailed) await pause(retryMs(error, failures++));
    }
  }
  roomsSending.delete(room);
}

async function post({ id, room, text: typed, replyTo, nick, did }: Outgoing): Promise<void> {
  const key = identity.value;
  if (did && key?.did !== did) throw new Error(`Load the key ${shortDid(did)} under Identity to sign it.`);
  const { text, body } = await composeMessage(transport, typed, { re: replyTo, isSigned: !!did });
  const write = (author: object): Promise<Json<"RoomWritten">> =>
    requestJson(`r/${room}`, { query: { ack: 1, id }, body: { text, body, ...author } });
  // The tab may be closed before the answer comes.
  change(id, { mayHaveLanded: true });
  try {
    const { posted } = await (did && key
      ? sendSigned(signingKey(key), (nonce) => messagePayload(room, nonce, text), write)
      : write({ from: nick }));
    if (posted) lastSent.set({ room, seq: posted.seq, replyTo });
  } catch (error) {
    // An earlier attempt was stored with another summary, as the names that a summary mentions can change.
    if (!(error instanceof RefusedError && error.code === "id-reused")) throw error;
  }
}
