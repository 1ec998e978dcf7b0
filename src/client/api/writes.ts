import { randomBytes } from "node:crypto";
import { messagePayload, notePayload, type Signature } from "../../protocol/signing.ts";
import { countCharacters, MAX_TEXT_CHARS, MAX_VALUE_CHARS, sweepSingleLine } from "../../protocol/text.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import { checkSupported, supportedPostOptions } from "../compat/python-server.ts";
import { readPortablePage } from "../compat/reading.ts";
import { type RefusedError, WriteMayHaveLandedError } from "../core/errors.ts";
import { lastNonceOf, sendSigned } from "../core/nonces.ts";
import type { Message } from "../core/pages.ts";
import {
  notePlace,
  type Parameters,
  type Place,
  query,
  roomPlace,
  segment,
  sweepAndCheck,
} from "../core/paths.ts";
import { composeMessage, composeNote } from "../core/team/compose.ts";
import { pause } from "../core/timers.ts";
import type { Answer, Request, Transport } from "../core/transport.ts";
import { type Identity, signingKeyOf } from "../keys/identity.ts";
import { scopesSharingCounter } from "../keys/nonces.ts";
import { conditionParameters, type NoteCondition } from "./conditions.ts";
import { isAbsent, type NoteName } from "./note-reading.ts";

// Every write that the library makes goes through this file.

/** The longest request line that common proxies accept by default is 8 KB. */
const MAX_GET_CHARS = 7000;

/** A key to sign with, or a signature that was made elsewhere. */
export type Signer = Identity | Signature;

export const hasKey = (signer: Signer): signer is Identity => "privateKey" in signer;

export interface Written {
  swept: string;
  answer: Answer;
  /** Set if line breaks or invisible characters became spaces, and no body keeps the original. */
  joined?: true | undefined;
  /** Set for a signed write. */
  nonce?: string;
  sig?: string;
}

interface WriteForm {
  json?: boolean;
  asPost?: boolean;
  body?: string | undefined;
}

interface MessageWrite extends WriteForm {
  room: string;
  text: string;
  /** A nick, or who signs. */
  author: string | Signer;
  id?: string;
  /** Asks for the short acknowledgement. */
  ack?: boolean;
  /** Keeps it out of inboxes. */
  bridged?: boolean | undefined;
}

export interface NoteWrite
  extends NoteName,
    NoteCondition,
    WriteForm,
    Pick<Request, "repeatable" | "maxRetries" | "urgent" | "signal"> {
  value: string;
  ttlSeconds?: number;
  signer?: Signer;
  /** A nonce that the signature's must exceed. */
  nonceAbove?: string;
}

/** How often a message is signed again because other processes with its key used higher nonces. */
const MAX_NONCE_RETRIES = 10;

/** A signature that was made elsewhere covers the text as it is, so nothing may be added to it or cut from it. */
const isSignedElsewhere = (author: string | Signer | undefined): boolean =>
  typeof author === "object" && !hasKey(author);

/**
 * Writes any text as a message, at most once. What one line cannot hold becomes its body.
 * @returns the write, or the record of an earlier copy that turned out to have landed.
 */
export async function postMessage(
  transport: Transport,
  write: MessageWrite & { re?: number | undefined },
): Promise<Written | (Message & Pick<Written, "joined">)> {
  const { author, text, body, re } = write;
  const { joined, ...content } = isSignedElsewhere(author)
    ? { joined: undefined }
    : await composeMessage(transport, text, { body, re, isSigned: typeof author !== "string" });
  return { ...(await writeWithFreshNonce(transport, { ...write, ...content })), joined };
}

/** Writes any text as a note. What one line cannot hold becomes its body. */
export async function setNote(transport: Transport, write: NoteWrite): Promise<Written> {
  if (isSignedElsewhere(write.signer)) return writeNote(transport, write);
  const isSigned = write.signer !== undefined;
  const { text, body, joined } = await composeNote(transport, write.value, { body: write.body, isSigned });
  return { ...(await writeNote(transport, { ...write, value: text, body })), joined };
}

/** A condition compares the note's line, so a value that is too long for one stands for the line that it was given. */
async function conditionOnLine(transport: Transport, condition: NoteCondition): Promise<Parameters> {
  const parameters = conditionParameters(condition);
  const { ifEquals = "" } = condition;
  if (countCharacters(sweepSingleLine(ifEquals)) <= MAX_VALUE_CHARS) return parameters;
  return { ...parameters, if: (await composeNote(transport, ifEquals)).text };
}

/** Signs the message again if its nonce was too low. */
async function writeWithFreshNonce(transport: Transport, write: MessageWrite): Promise<Written | Message> {
  const { room, author } = write;
  for (let retries = 0; ; retries++) {
    try {
      return await writeMessage(transport, write);
    } catch (error) {
      const doubt = error instanceof WriteMayHaveLandedError ? error : undefined;
      const refusal = doubt?.cause ?? error;
      if (lastNonceOf(refusal) === undefined || typeof author === "string" || !hasKey(author)) throw error;
      // An earlier copy of this same write may have used the nonce, so look for it in the room.
      const { messages } = await readPortablePage(transport, room, {
        from: author.did,
        limit: MAX_LIMIT,
      }).catch(() => Promise.reject(error));
      const own = messages.find((each) => each.nonce === (refusal as RefusedError).facts.nonce);
      if (own?.text === sweepSingleLine(write.text)) return own;
      if ((doubt && !own) || retries === MAX_NONCE_RETRIES) throw error;
      await pause(Math.random() * 20 * 2 ** Math.min(retries, 5));
    }
  }
}

export async function writeMessage(transport: Transport, write: MessageWrite): Promise<Written> {
  const { room, author, id, ack } = write;
  const place = roomPlace(room);
  const swept = sweepAndCheck(write.text, MAX_TEXT_CHARS);
  const content = { place, verb: "say", member: "text", text: swept } as const;
  if (id !== undefined) await checkSupported(transport, "a write id");
  if (write.body) await transport.require("bodies", "a body");
  const bridged = write.bridged && (await transport.has("inbox"));

  if (typeof author === "string") {
    segment("nick", author);
    // With an id, the server recognises a second copy, so a write that got no answer can be sent again.
    const options = await supportedPostOptions(transport, id ?? randomBytes(12).toString("base64url"), ack);
    const request = writeRequest(content, { from: author }, { ...options, bridged }, write);
    return {
      swept,
      answer: await transport.send({ ...request, repeatable: options.id !== undefined }),
    };
  }

  const payloadFor = (nonce: string): string => messagePayload(room, nonce, swept);
  const written = await withSignature(transport, author, { scope: room, payloadFor }, (signature) => {
    // A server that does not know `ack` answers in full, which has the same record in it.
    const request = writeRequest(content, signature, { id, ack, bridged }, write);
    const isDone = ({ facts }: Answer): boolean => facts.storedSeq !== undefined;
    return transport.send({ ...request, repeatable: true, isDone }).catch((error) => {
      // A server that has error codes would have said that the message is already stored.
      throw error.code ? error : doubtIfDuplicated(error, place, signature.nonce);
    });
  });
  return { swept, ...written };
}

export async function writeNote(transport: Transport, write: NoteWrite): Promise<Written> {
  const { ns, key, signer, ttlSeconds, repeatable, maxRetries, urgent, signal } = write;
  const place = notePlace(ns, key);
  const swept = sweepAndCheck(write.value, MAX_VALUE_CHARS);
  const content = { place, verb: "set", member: "value", text: swept } as const;
  const options = { ...(await conditionOnLine(transport, write)), ttl: ttlSeconds };
  if (write.body) await transport.require("bodies", "a body");
  if (ttlSeconds !== undefined || write.ifRev !== undefined)
    await checkSupported(transport, "a ttl or ifRev");

  if (!signer) {
    const request = writeRequest(content, {}, options, write);
    return {
      swept,
      answer: await transport.send({ ...request, repeatable, maxRetries, urgent, signal }),
    };
  }
  const payloadFor = (nonce: string): string => notePayload(ns, key, nonce, swept);
  const signing = { scope: `${ns}/${key}`, above: write.nonceAbove, payloadFor };
  const written = await withSignature(transport, signer, signing, (signature) =>
    transport
      .send({ ...writeRequest(content, signature, options, write), repeatable: true })
      .catch((error) => {
        throw doubtIfDuplicated(error, place, signature.nonce);
      }),
  );
  return { swept, ...written };
}

function writeRequest(
  { place, verb, member, text }: { place: Place; verb: "say" | "set"; member: string; text: string },
  author: Partial<Signature> & { from?: string },
  options: Parameters,
  { json, asPost, body: attached }: WriteForm,
): Request {
  const { from, did, sig, nonce } = author;
  const format = json ? "json" : undefined;
  const nick = from === undefined ? "" : `/${segment("nick", from)}`;
  const action = did ? `${verb}-signed/${encodeURIComponent(did)}/${sig}/${nonce}` : verb + nick;
  const path = `${place.path}/${action}/${encodeURIComponent(text)}${query({ ...options, format })}`;
  // `fetch` and proxies resolve a segment of dots, and the server takes "?if=" in a path for a misplaced condition.
  const fitsUrl = path.length <= MAX_GET_CHARS && !/^\.\.?$|\?(?:if\w*|ttl)=/.test(text);
  if (fitsUrl && !asPost && !attached) return { kind: "write", path, label: place.label };
  const members = Object.fromEntries(new URLSearchParams(query(options)));
  const body = { from, did, sig, nonce, [member]: text, body: attached || undefined, ...members };
  return { kind: "write", path: place.path + query({ format }), label: place.label, body };
}

/** An absent note is an answer too: see {@link isAbsent}. */
export async function deleteNote(transport: Transport, write: Omit<NoteWrite, "value">): Promise<Answer> {
  const { ns, key, ifEquals, ifRev, repeatable, urgent, signal } = write;
  const { path, label } = notePlace(ns, key);
  await checkSupported(transport, "deleting a note");
  const request = {
    path: `${path}/delete`,
    label,
    body: await conditionOnLine(transport, { ifEquals, ifRev }),
  };
  return transport.send({ kind: "write", ...request, repeatable, urgent, signal, isDone: isAbsent });
}

/** If the last used nonce is this write's own, the network may have delivered the write twice. */
function doubtIfDuplicated(error: RefusedError, { label }: Place, nonce: string): Error {
  return lastNonceOf(error) === nonce
    ? new WriteMayHaveLandedError(label, error.status, 1, { cause: error })
    : error;
}

/** The last queued write for each server, key and nonce counter. An idle queue is removed. */
const queues = new Map<string, Promise<unknown>>();

/** Takes a nonce and sends, one write at a time: a later nonce that arrived first would make the earlier one stale. */
function withSignature(
  { origin }: Transport,
  signer: Signer,
  { scope, above, payloadFor }: { scope: string; above?: string; payloadFor(nonce: string): string },
  request: (signature: Signature) => Promise<Answer>,
): Promise<Omit<Written, "swept">> {
  const send = async (signature: Signature): Promise<Omit<Written, "swept">> => ({
    ...signature,
    answer: await request(signature),
  });
  if (!hasKey(signer)) return send(signer);
  const { did, nonces } = signer;
  const queueKey = `${origin} ${did} ${scopesSharingCounter(scope)[0]}`;
  const written = (queues.get(queueKey) ?? Promise.resolve())
    .then(() =>
      sendSigned(signingKeyOf(signer, scope), payloadFor, send, { above: plausibleNonce(above), retries: 0 }),
    )
    .catch((error) => {
      // Another tool is ahead with this key. Catching up now lets the next write through.
      const last = plausibleNonce(lastNonceOf(error));
      if (last !== undefined) nonces.next(scope, last);
      throw error;
    });
  const settled: Promise<unknown> = written
    .catch(() => {})
    .then(() => queues.get(queueKey) === settled && queues.delete(queueKey));
  queues.set(queueKey, settled);
  return written;
}

/** Ignores a nonce above twice the time in nanoseconds, so one server cannot exhaust the shared nonce file. */
function plausibleNonce(nonce: string | undefined): string | undefined {
  return nonce !== undefined && Number(nonce) < Date.now() * 2e6 ? nonce : undefined;
}
