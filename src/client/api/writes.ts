import { randomBytes } from "node:crypto";
import { messagePayload, notePayload, type Signature } from "../../protocol/signing.ts";
import { MAX_TEXT_CHARS, MAX_VALUE_CHARS } from "../../protocol/text.ts";
import { checkSupported, supportedPostOptions } from "../compat/python-server.ts";
import { type RefusedError, WriteMayHaveLandedError } from "../core/errors.ts";
import { lastNonceOf, sendSigned } from "../core/nonces.ts";
import {
  getOrPost,
  notePlace,
  type Place,
  roomPlace,
  segment,
  sweptWithin,
  type Write,
} from "../core/paths.ts";
import type { Answer, Request, Transport } from "../core/transport.ts";
import { type Identity, signingKeyOf } from "../keys/identity.ts";
import { sharingACounter } from "../keys/nonces.ts";
import { conditionParameters, type NoteCondition } from "./conditions.ts";
import { isAbsent } from "./note-reading.ts";

// Every write that the library makes goes through this file.

/** A key to sign with, or a signature that was made elsewhere. */
export type Signer = Identity | Signature;

export const hasKey = (signer: Signer): signer is Identity => "privateKey" in signer;

export interface Written {
  swept: string;
  answer: Answer;
  /** Of a signed write. */
  nonce?: string;
  sig?: string;
}

export interface MessageWrite {
  room: string;
  text: string;
  /** A nick, or who signs. */
  author: string | Signer;
  id?: string | undefined;
  /** Asks for the short acknowledgement. */
  ack?: boolean;
  json?: boolean;
  asPost?: boolean;
  /** Called with the nonce, just before a signed message is sent. */
  onSigned?(nonce: string): void;
}

export interface NoteWrite extends NoteCondition, Pick<Request, "urgent" | "signal"> {
  ns: string;
  key: string;
  value: string;
  ttlSeconds?: number | undefined;
  signer?: Signer | undefined;
  asPost?: boolean;
  /** A nonce that the signature's must exceed. */
  nonceAbove?: string | undefined;
  /** For a write whose condition makes a second copy harmless. */
  repeatable?: boolean;
  maxRetries?: number;
  json?: boolean;
}

/** The `seq` that a signed message already has, if that is what the server answered. */
export const alreadyStoredAs = ({ facts }: Answer): number | undefined => facts.storedSeq;

export async function writeMessage(
  transport: Transport,
  { room, text, author, id, ack, json, asPost, onSigned }: MessageWrite,
): Promise<Written> {
  const place = roomPlace(room);
  const swept = sweptWithin(text, MAX_TEXT_CHARS);
  const format = json ? "json" : undefined;

  if (id !== undefined) await checkSupported(transport, "a write id");

  if (typeof author === "string") {
    const action = `say/${segment("nick", author)}`;
    // With an id, the server recognises a second copy, so a write that got no answer can be sent again.
    const options = await supportedPostOptions(transport, {
      id: id ?? randomBytes(12).toString("base64url"),
      ack,
    });
    const members = { from: author, text: swept };
    const request = getOrPost({ place, action, text: swept, members, options, format, asPost });
    return {
      swept,
      answer: await transport.send({ kind: "write", ...request, repeatable: options.id !== undefined }),
    };
  }

  const payloadFor = (nonce: string): string => messagePayload(room, nonce, swept);
  return withSignature(transport, author, { scope: room, payloadFor }, async ({ nonce, sig }) => {
    onSigned?.(nonce);
    // A server that does not know `ack` answers in full, which has the same record in it.
    const request = getOrPost({
      place,
      text: swept,
      options: { id, ack },
      format,
      asPost,
      ...signed("say", author, sig, nonce, { text: swept }),
    });
    const isDone = (answer: Answer): boolean => alreadyStoredAs(answer) !== undefined;
    return {
      swept,
      nonce,
      sig,
      answer: await transport.send({ kind: "write", ...request, repeatable: true, isDone }).catch((error) => {
        // A server that has error codes would have said "already stored".
        throw error.code ? error : doubtIfDuplicated(error, place, nonce);
      }),
    };
  });
}

export async function writeNote(transport: Transport, write: NoteWrite): Promise<Written> {
  const { ns, key, signer, ttlSeconds, repeatable, maxRetries, urgent, signal } = write;
  const place = notePlace(ns, key);
  const swept = sweptWithin(write.value, MAX_VALUE_CHARS);
  const options = { ...conditionParameters(write), ttl: ttlSeconds };
  if (ttlSeconds !== undefined || write.ifRev !== undefined)
    await checkSupported(transport, "a ttl or ifRev");
  const common = {
    place,
    asPost: write.asPost,
    text: swept,
    options,
    format: write.json ? ("json" as const) : undefined,
  };

  if (!signer) {
    const request = getOrPost({ ...common, action: "set", members: { value: swept } });
    return {
      swept,
      answer: await transport.send({ kind: "write", ...request, repeatable, maxRetries, urgent, signal }),
    };
  }
  const payloadFor = (nonce: string): string => notePayload(ns, key, nonce, swept);
  return withSignature(
    transport,
    signer,
    { scope: `${ns}/${key}`, above: write.nonceAbove, payloadFor },
    async ({ nonce, sig }) => {
      const request = getOrPost({ ...common, ...signed("set", signer, sig, nonce, { value: swept }) });
      return {
        swept,
        nonce,
        sig,
        answer: await transport.send({ kind: "write", ...request, repeatable: true }).catch((error) => {
          throw doubtIfDuplicated(error, place, nonce);
        }),
      };
    },
  );
}

/** An absent note is an answer too: see {@link isAbsent}. */
export async function deleteNote(
  transport: Transport,
  {
    ns,
    key,
    ifEquals,
    ifRev,
    ...sending
  }: Pick<NoteWrite, "ns" | "key" | "ifEquals" | "ifRev" | "repeatable" | "urgent" | "signal">,
): Promise<Answer> {
  const { path, label } = notePlace(ns, key);
  await checkSupported(transport, "deleting a note");
  const request = {
    path: `${path}/delete`,
    label,
    body: conditionParameters({ ifEquals, ifRev }),
    ...sending,
  };
  return transport.send({ kind: "write", ...request, isDone: isAbsent });
}

/** If a write's own nonce is the last one spent, the network may have doubled it and shown only the second answer. */
function doubtIfDuplicated(error: RefusedError, { label }: Place, nonce: string): Error {
  return lastNonceOf(error) === nonce
    ? new WriteMayHaveLandedError(label, error.status, 1, { cause: error })
    : error;
}

function signed(
  verb: string,
  { did }: Signer,
  sig: string,
  nonce: string,
  content: Record<string, string>,
): Pick<Write, "action" | "members"> {
  return {
    action: `${verb}-signed/${encodeURIComponent(did)}/${sig}/${nonce}`,
    members: { did, sig, nonce, ...content },
  };
}

/** The last signed write of each signer and counter in this process, while one is under way. */
const queues = new Map<string, Promise<unknown>>();

/** Takes a nonce and sends, one write at a time: a later nonce that arrived first would void the earlier. */
function withSignature(
  { origin }: Transport,
  signer: Signer,
  {
    scope,
    above,
    payloadFor,
  }: { scope: string; above?: string | undefined; payloadFor(nonce: string): string },
  send: (signature: Signature) => Promise<Written>,
): Promise<Written> {
  if (!hasKey(signer)) return send(signer);
  const { did, nonces } = signer;
  const queueKey = `${origin} ${did} ${sharingACounter(scope)[0]}`;
  const written = (queues.get(queueKey) ?? Promise.resolve())
    .then(() =>
      sendSigned(signingKeyOf(signer, scope), payloadFor, send, { above: plausible(above), retries: 0 }),
    )
    .catch((error) => {
      // Another tool is ahead with this key. Catching up now lets the next write through.
      const last = plausible(lastNonceOf(error));
      if (last !== undefined) nonces.next(scope, last);
      throw error;
    });
  const settled: Promise<unknown> = written
    .catch(() => {})
    .then(() => queues.get(queueKey) === settled && queues.delete(queueKey));
  queues.set(queueKey, settled);
  return written;
}

/** The nonce file serves every server, so none may use it up. No honest tool is past the time in nanoseconds, twice over. */
function plausible(nonce: string | undefined): string | undefined {
  return nonce !== undefined && Number(nonce) < Date.now() * 2e6 ? nonce : undefined;
}
