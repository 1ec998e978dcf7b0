import type { KeyObject } from "node:crypto";
import { randomBytes } from "node:crypto";
import type { Signature } from "../../protocol/signing.ts";
import { MAX_TEXT_CHARS, MAX_VALUE_CHARS } from "../../protocol/text.ts";
import { RefusedError, WriteMayHaveLandedError } from "../core/errors.ts";
import type { Answer } from "../core/exchange.ts";
import {
  getOrPost,
  notePlace,
  type Place,
  roomPlace,
  segment,
  sweptWithin,
  type Write,
} from "../core/paths.ts";
import type { Request, Transport } from "../core/transport.ts";
import type { Identity } from "../keys/identity.ts";
import { sharingACounter } from "../keys/nonces.ts";
import { signMessage, signNote } from "../keys/signing.ts";
import { conditionParameters, type NoteCondition } from "./conditions.ts";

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

const STALE_NONCE = /^40[03] nonce \d+ (?:is not greater than|was already used for \S+ \(last) (\d{1,19})/;

/** The `seq` that a signed message already has, if that is what the server answered. */
export function alreadyStoredAs({ status, text }: Answer): number | undefined {
  const seq =
    status === 400 && STALE_NONCE.test(text)
      ? /\nalready stored: \/r\/[^/]+\/(\d+)\s*$/.exec(text)?.[1]
      : undefined;
  return seq === undefined ? undefined : Number(seq);
}

/** The last nonce that the server has for a key, if that is why it refused. */
export function staleAgainst(error: unknown): string | undefined {
  return error instanceof RefusedError ? STALE_NONCE.exec(error.help)?.[1] : undefined;
}

export async function writeMessage(
  transport: Transport,
  { room, text, author, id, ack, json, asPost }: MessageWrite,
): Promise<Written> {
  const place = roomPlace(room);
  const swept = sweptWithin(text, MAX_TEXT_CHARS);
  const format = json ? "json" : undefined;

  if (id !== undefined) await transport.require("write-id", "a write id");

  if (typeof author === "string") {
    const action = `say/${segment("nick", author)}`;
    const { features } = await transport.infoIfKnown();
    // With an id, the server recognises a second copy, so a write with no answer can be sent again.
    const writeId = id ?? (features.includes("write-id") ? randomBytes(12).toString("base64url") : undefined);
    const options = { id: writeId, ack: ack && features.includes("ack") };
    const members = { from: author, text: swept };
    const request = getOrPost({ place, action, text: swept, members, options, format, asPost });
    return {
      swept,
      answer: await transport.send({ kind: "write", ...request, repeatable: writeId !== undefined }),
    };
  }

  const sign = (key: KeyObject, nonce: string): string => signMessage(key, room, nonce, swept);
  return withSignature(transport, author, { scope: room, sign }, async ({ nonce, sig }) => {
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
        throw error.code ? error : unlessDoubled(error, place, nonce);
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
    await transport.require("note-rev", "a ttl or ifRev");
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
  const sign = (privateKey: KeyObject, nonce: string): string => signNote(privateKey, ns, key, nonce, swept);
  return withSignature(
    transport,
    signer,
    { scope: `${ns}/${key}`, above: write.nonceAbove, sign },
    async ({ nonce, sig }) => {
      const request = getOrPost({ ...common, ...signed("set", signer, sig, nonce, { value: swept }) });
      return {
        swept,
        nonce,
        sig,
        answer: await transport.send({ kind: "write", ...request, repeatable: true }).catch((error) => {
          throw unlessDoubled(error, place, nonce);
        }),
      };
    },
  );
}

export const isAbsent = ({ status, text }: Answer): boolean =>
  status === 404 && text.startsWith("404 no note");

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
  await transport.require("note-rev", "deleting a note");
  const request = {
    path: `${path}/delete`,
    label,
    body: conditionParameters({ ifEquals, ifRev }),
    ...sending,
  };
  return transport.send({ kind: "write", ...request, isDone: isAbsent });
}

/** If a write's own nonce is the last one spent, the network may have doubled it and shown only the second answer. */
function unlessDoubled(error: RefusedError, { label }: Place, nonce: string): Error {
  return staleAgainst(error) === nonce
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
const lanes = new Map<string, Promise<unknown>>();

/** Takes a nonce and sends, one write at a time: a later nonce that arrived first would void the earlier. */
function withSignature(
  { origin }: Transport,
  signer: Signer,
  {
    scope,
    above,
    sign,
  }: { scope: string; above?: string | undefined; sign(key: KeyObject, nonce: string): string },
  send: (signature: Signature) => Promise<Written>,
): Promise<Written> {
  if (!hasKey(signer)) return send(signer);
  const { did, privateKey, nonces } = signer;
  const lane = `${origin} ${did} ${sharingACounter(scope)[0]}`;
  const written = (lanes.get(lane) ?? Promise.resolve())
    .then(() => {
      const nonce = nonces.next(scope, plausible(above));
      return send({ did, nonce, sig: sign(privateKey, nonce) });
    })
    .catch((error) => {
      // Another tool is ahead with this key. Catching up now lets the next write through.
      const last = plausible(staleAgainst(error));
      if (last !== undefined) nonces.next(scope, last);
      throw error;
    });
  const settled: Promise<unknown> = written
    .catch(() => {})
    .then(() => lanes.get(lane) === settled && lanes.delete(lane));
  lanes.set(lane, settled);
  return written;
}

/** The nonce file serves every server, so none may use it up. No honest tool is past the time in nanoseconds, twice over. */
function plausible(nonce: string | undefined): string | undefined {
  return nonce !== undefined && Number(nonce) < Date.now() * 2e6 ? nonce : undefined;
}
