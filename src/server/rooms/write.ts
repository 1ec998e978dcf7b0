import { isName, NAME_PATTERN } from "../../protocol/names.ts";
import { encodeRecord, formatTimestamp } from "../../protocol/record.ts";
import { messagePayload, type Signature } from "../../protocol/signing.ts";
import { repliesTo } from "../../protocol/team/mentions.ts";
import { MAX_TEXT_CHARS, quote, sweepSingleLine } from "../../protocol/text.ts";
import { WRITE_ID_PATTERN } from "../../protocol/wire.ts";
import { checkLength } from "../../rules/checks.ts";
import { isTeam } from "../../rules/limits.ts";
import { badField, type Refusal } from "../../rules/refusals.ts";
import type { Said } from "../../rules/rooms/lifecycle.ts";
import type { Say } from "../../rules/rooms/say.ts";
import { StoredRecord } from "../../store/read/stored-record.ts";
import type { RoomPage } from "../../store/types.ts";
import { toUtf8, type Utf8 } from "../../store/utf8.ts";
import { MESSAGE_OPTIONS, TEAM_MESSAGE_OPTIONS } from "../documents/parameters.ts";
import { Body, JSON_TYPE, type Reply, success, TEXT, withFooter } from "../http/reply.ts";
import { maxJsonBytes, readAttachedBody } from "../parameters/attached-body.ts";
import { type Fields, notAString, signatureFields, stringField } from "../parameters/fields.ts";
import { clampLimit, WRITE_REPLY_RECORDS, wantsCompact, wantsJson } from "../parameters/lenient.ts";
import { checkNoStrayCondition, MESSAGE_WRITE } from "../parameters/stray-conditions.ts";
import { given, strictFlag, strictInteger, strictText } from "../parameters/strict.ts";
import type { Call, Service } from "../service.ts";
import { renderCompact } from "./compact.ts";
import { describePage, renderJson, renderText } from "./view.ts";

const KNOWN_QUERY_KEYS = ["format", "n", "cb", "ref", ...MESSAGE_OPTIONS];
const TEAM_QUERY_KEYS: readonly string[] = TEAM_MESSAGE_OPTIONS;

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
  const body = await call.readBody(maxJsonBytes(service.settings));
  // A bad `did` is refused before a bad `text`, and a bad `sig` after it.
  stringField(body, "did");
  const text = stringField(body, "text");
  const signature = signatureFields(body);
  return post(
    call,
    service,
    text,
    signature
      ? { from: signature.did, signature }
      : nickField(body.from === undefined ? call.caller.tokenName : body.from),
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
  const ignored = ignoredFooter(call, service);
  return ignored ? posting.then((reply) => withFooter(reply, ignored)) : posting;
}

/** Unknown keys are usually the rest of a message, cut off at a question mark that was not encoded. */
function ignoredFooter({ query, params }: Call, { settings }: Service): string | undefined {
  for (const key of query.keys()) {
    if (isTeam(settings) && TEAM_QUERY_KEYS.includes(key)) continue;
    if (KNOWN_QUERY_KEYS.includes(key) || (key === "text" && !params.text)) continue;
    return `# ignored: query key ${quote(key)}. A ? or & ends the text; if it was part of your message, send it as %3F or %26\n`;
  }
  return undefined;
}

function asReply(text: string, re: number | undefined, isSigned: boolean): string {
  if (re === undefined || text === "" || repliesTo(text) === re) return text;
  if (isSigned)
    throw badField("re", `the server cannot add to a signed text. Start the text with "re:${re} ".`);
  return `re:${re} ${text}`;
}

/** Tells a writer of what may be a slip: a room that did not exist, or a name that nobody has used. */
function notices({ effect, unknownNames = [] }: Said, room: string, asJson: boolean): string {
  const isNew = effect === "created";
  if (asJson)
    return (
      (isNew ? ',"created":true' : "") +
      (unknownNames.length > 0 ? `,"unknown_names":${JSON.stringify(unknownNames)}` : "")
    );
  return (
    (isNew ? `# new room: ${room}\n` : "") +
    (unknownNames.length > 0 ? `# never seen here: @${unknownNames.join(" @")}\n` : "")
  );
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
  const team = isTeam(settings);
  const attached = team
    ? await readAttachedBody(call, { unswept, isSigned: !!signature, fields: body }, settings)
    : undefined;
  const text = asReply(
    sweepSingleLine(unswept),
    team ? strictInteger("re", option("re")) : undefined,
    !!signature,
  );
  if (signature) {
    await signatures.check(
      signature,
      messagePayload(room, signature.nonce, checkLength(text, MAX_TEXT_CHARS)),
    );
  }

  const fromRefusal = author.fromRefusal?.data;
  const { client, token, tokenName } = call.caller;
  const command: Say = {
    kind: "say",
    room,
    text,
    from,
    signature,
    members: {
      by: tokenName,
      bridged: (team && strictFlag("bridged", option("bridged"))) || undefined,
      body: attached && { bytes: attached.bytes, sha256: attached.sha256 },
    },
    body: attached?.text,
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
  const told = team ? notices(said, room, json) : "";
  if (ack || (isGone && effect === "repeated")) {
    if (!json) return answer(`ok ${room} ${seq} ${formatTimestamp(said.at)}\n${told}`);
    return answer(`{"room":"${room}","generation":${generation},"posted":${posted.json}${told}}\n`);
  }
  const view = describePage(room, page);
  if (json) return answer(renderJson(view, `,"posted":${posted.json}${told}`));
  const footers = `# posted: ${seq}\n${told}`;
  return answer(
    wantsCompact(call.query) ? renderCompact(view, call, footers) : renderText(view, call.prefix, footers),
  );
}
