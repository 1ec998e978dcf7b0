import { isName, NAME_PATTERN } from "../../protocol/names.ts";
import { encodeRecord, formatTimestamp } from "../../protocol/record.ts";
import { messagePayload, type Signature } from "../../protocol/signing.ts";
import { MAX_TEXT_CHARS, quote, sweepSingleLine } from "../../protocol/text.ts";
import { WRITE_ID_PATTERN } from "../../protocol/wire.ts";
import { checkLength } from "../../rules/checks.ts";
import { badField, type Refusal } from "../../rules/refusals.ts";
import type { Say } from "../../rules/rooms/say.ts";
import { StoredRecord } from "../../store/read/stored-record.ts";
import type { RoomPage } from "../../store/types.ts";
import { toUtf8, type Utf8 } from "../../store/utf8.ts";
import { MESSAGE_OPTIONS } from "../documents/parameters.ts";
import { Body, JSON_TYPE, type Reply, success, TEXT, withFooter } from "../http/reply.ts";
import { type Fields, notAString, signatureFields, stringField } from "../parameters/fields.ts";
import { clampLimit, WRITE_REPLY_RECORDS, wantsJson } from "../parameters/lenient.ts";
import { checkNoStrayCondition, MESSAGE_WRITE } from "../parameters/stray-conditions.ts";
import { given, strictFlag, strictInteger, strictText } from "../parameters/strict.ts";
import type { Call, Service } from "../service.ts";
import { describePage, renderJson, renderText } from "./view.ts";

const KNOWN_QUERY_KEYS = ["format", "n", "cb", "ref", ...MESSAGE_OPTIONS];

interface Author {
  from: string;
  signature?: Signature;
  fromRefusal?: Refusal | undefined;
}

export function say(call: Call, service: Service): Promise<Reply> {
  const { nick, text } = call.params;
  return postFromUrl(call, service, text || (call.query.get("text") ?? ""), { from: nick });
}

export function saySigned(call: Call, service: Service): Promise<Reply> {
  const { did, sig, nonce, text } = call.params;
  return postFromUrl(call, service, text, { from: did, signature: { did, sig, nonce } });
}

export async function postMessage(call: Call, service: Service): Promise<Reply> {
  const body = await call.readBody();
  // A bad `did` is refused before a bad `text`, and a bad `sig` after it.
  stringField(body, "did");
  const text = stringField(body, "text");
  const signature = signatureFields(body);
  return post(
    call,
    service,
    text,
    signature ? { from: signature.did, signature } : nickField(body.from),
    body,
  );
}

function nickField(from: unknown): Author {
  if (typeof from === "string" && isName(from)) return { from };
  const problem =
    typeof from === "string" ? `${quote(from)} must match /${NAME_PATTERN.source}/` : "required";
  const isWrongType = from !== undefined && typeof from !== "string";
  return {
    from: "",
    fromRefusal: isWrongType ? notAString("from") : badField("from", problem),
  };
}

function postFromUrl(call: Call, service: Service, text: string, author: Author): Promise<Reply> {
  const posting = post(call, service, text, author);
  const ignored = ignoredFooter(call);
  return ignored ? posting.then((reply) => withFooter(reply, ignored)) : posting;
}

/** Unknown keys are usually the rest of a message, cut off at a question mark that was not encoded. */
function ignoredFooter({ query, params }: Call): string | undefined {
  for (const key of query.keys()) {
    if (KNOWN_QUERY_KEYS.includes(key) || (key === "text" && !params.text)) continue;
    return `# ignored: query key ${quote(key)}. A ? or & ends the text; if it was part of your message, send it as %3F or %26\n`;
  }
  return undefined;
}

/** Every message comes through here, by GET or POST, signed or not. */
async function post(
  call: Call,
  service: Service,
  unswept: string,
  author: Author,
  body?: Fields,
): Promise<Reply> {
  const { store, signatures, traffic, settings, logger } = service;
  const { from, signature } = author;
  const { room } = call.params;
  checkNoStrayCondition(call, body, MESSAGE_WRITE);
  const option = given(call.query, body);
  const ack = strictFlag("ack", option("ack"));
  const limit = clampLimit(strictInteger("limit", option("limit")) ?? WRITE_REPLY_RECORDS);
  const id = strictText("id", option("id"), WRITE_ID_PATTERN, `a match for /${WRITE_ID_PATTERN.source}/`);
  const text = sweepSingleLine(unswept);
  if (signature) {
    await signatures.check(
      signature,
      messagePayload(room, signature.nonce, checkLength(text, MAX_TEXT_CHARS)),
    );
  }

  const fromRefusal = author.fromRefusal?.data;
  const { client, token } = call.caller;
  const command: Say = {
    kind: "say",
    room,
    text,
    from,
    signature,
    fromRefusal,
    id,
    client,
    roomsPerDay: token?.rateRoomsPerDay,
  };
  const said = await store.write(command, client);
  const { seq, generation, effect } = said;
  if (effect === "created") traffic.requests.create++;
  if (settings.debug >= 3) logger.debug({ seq, signed: !!signature }, "message stored");

  // The message is stored, so the reply must report success even if this read fails.
  const page = await store.readRoom(room, { before: seq + 1, limit: ack ? 1 : limit }).catch(
    (): RoomPage => ({
      room: {
        generation,
        head: seq,
        oldestSeq: seq,
        edits: 0,
        timeline: store.timeline.id,
        restoredHead: 0,
        expiresAt: Number.POSITIVE_INFINITY,
        exists: true,
      },
      range: { first: seq, last: seq },
      records: [],
    }),
  );
  let posted = page.records.at(-1);
  const isGone = posted?.seq !== seq;
  if (!posted || isGone) {
    // The record may be dropped already: before a late retry, or by a tiny ring within the same batch.
    const proof = effect === "repeated" ? undefined : signature;
    posted = new StoredRecord(
      toUtf8(encodeRecord({ seq, ts: formatTimestamp(said.at), from, text, ...command.members, ...proof })),
    );
    page.records = [posted];
  }

  const json = wantsJson(call.query);
  const answer = (bytes: string): Reply => success(json ? JSON_TYPE : TEXT, new Body(bytes as Utf8), "never");
  if (ack || (isGone && effect === "repeated")) {
    if (!json) return answer(`ok ${room} ${seq} ${formatTimestamp(said.at)}\n`);
    return answer(`{"room":"${room}","generation":${generation},"posted":${posted.json}}\n`);
  }
  const view = describePage(room, page);
  return answer(
    json ? renderJson(view, `,"posted":${posted.json}`) : renderText(view, call.prefix, `# posted: ${seq}\n`),
  );
}
