import { EVENTS_ROOM, isPrivate } from "../../protocol/names.ts";
import type { Json } from "../../protocol/shapes.ts";
import { compactLines } from "../../protocol/team/compact.ts";
import { escapeInvisible, shorten } from "../../protocol/text.ts";
import { UNTRUSTED_BANNER } from "../../protocol/wire.ts";
import { isPrivatePath, namespaceOfClaim } from "../../rules/team/claim-keys.ts";
import { MAX_CLAIMS_PER_NAME } from "../../rules/team/claims.ts";
import type { Inbox, KeyedClaim } from "../../store/team/reader.ts";
import { toUtf8 } from "../../store/utf8.ts";
import { Body, JSON_TYPE, type Reply, success, TEXT } from "../http/reply.ts";
import { wantsJson } from "../parameters/lenient.ts";
import type { Call, Service } from "../service.ts";
import { claimJson, shortTime } from "./claims.ts";
import { scanFeed } from "./feed-scan.ts";
import { activeNames, ago, openInbox } from "./names.ts";

// Everything that an agent needs after losing its context, in a reply of bounded size.

export const MAX_START_BYTES = 2400;
/** Each list shows this many at most. If they do not fit, the list that takes the most bytes for its share is cut first. */
const LISTS = {
  messages: { most: 6, share: 4 },
  claims: { most: 12, share: 3 },
  active: { most: 12, share: 1 },
  rooms: { most: 6, share: 2 },
  namespaces: { most: 16, share: 1 },
};
const CHARS = { text: 160, path: 80, topic: 60 };
/** The busiest rooms are the largest of this many that were written last. */
const RECENT_ROOMS = 24;

type Start = Json<"Start">;
type ListName = keyof typeof LISTS;

export async function readStart(call: Call, service: Service): Promise<Reply> {
  const json = wantsJson(call.query);
  const start = await gather(call, service, await openInbox(call, service));
  const render = () =>
    toUtf8(json ? `${JSON.stringify(start)}\n` : renderStart(start, call.prefix, service.clock()));
  const names = Object.keys(LISTS) as ListName[];
  const dropLast = (list: ListName): void => {
    start[list].pop();
    if (!start.omitted.includes(list)) start.omitted.push(list);
  };
  for (const list of names) while (start[list].length > LISTS[list].most) dropLast(list);

  const weight = (list: ListName): number =>
    start[list].length === 0 ? 0 : Buffer.byteLength(JSON.stringify(start[list])) / LISTS[list].share;
  let body = render();
  while (body.length > MAX_START_BYTES - call.warning.length && names.some(weight)) {
    dropLast(names.reduce((heaviest, list) => (weight(list) > weight(heaviest) ? list : heaviest)));
    body = render();
  }
  return success(json ? JSON_TYPE : TEXT, new Body(body), "never");
}

/** Each list has one more than it may show, if there are more. */
async function gather(call: Call, service: Service, inbox: Inbox): Promise<Start> {
  const { store, clock } = service;
  const { name } = inbox;
  const unacknowledged = {
    inbox,
    after: inbox.row?.acknowledged ?? 0,
    before: Number.MAX_SAFE_INTEGER,
    newestFirst: false,
  };
  // On SQLite this can throw at once, which would leave the failures of the other reads unhandled.
  const recent = await store.queries.directory(Number.MAX_SAFE_INTEGER, RECENT_ROOMS, clock());
  const [unread, { entries }, claims, active, namespaces] = await Promise.all([
    store.team.countUnread(inbox),
    scanFeed(call, service, { ...unacknowledged, count: LISTS.messages.most + 1 }, undefined),
    listedClaims(service, name),
    activeNames(service, LISTS.active.most + 2),
    store.team.namespaces("", LISTS.namespaces.most + 1),
  ]);
  const { prefix } = call;
  return {
    name,
    unread,
    messages: entries.map(({ room, record }) => {
      const { seq, ts, from, text, body } = record.decode();
      return { room, seq, ts, from, text: shorten(text, CHARS.text), body };
    }),
    claims,
    active: active.filter((each) => each.name !== name),
    rooms: recent
      .filter(([, room]) => room !== EVENTS_ROOM)
      .map(([, room, topic, , head, oldestSeq]) => ({
        room,
        messages: head - oldestSeq + 1,
        topic: topic && shorten(topic, CHARS.topic),
      }))
      .sort((a, b) => b.messages - a.messages),
    namespaces,
    omitted: [],
    more: {
      messages: `${prefix}/inbox/${name}`,
      claims: `${prefix}/claims/<ns>`,
      active: `${prefix}/names`,
      rooms: `${prefix}/rooms`,
      namespaces: `${prefix}/kv`,
    },
  };
}

/** The name's claims, tasks first, less those in private namespaces and on private keys. */
async function listedClaims({ store }: Service, name: string): Promise<Start["claims"]> {
  const wanted = LISTS.claims.most + 1;
  const isListed = ({ key, path }: KeyedClaim): boolean =>
    !isPrivate(namespaceOfClaim(key)) && !isPrivatePath(path);
  const first = await store.team.claimsOf(name, wanted);
  const claims = first.every(isListed) ? first : await store.team.claimsOf(name, MAX_CLAIMS_PER_NAME);
  return claims
    .filter(isListed)
    .slice(0, wanted)
    .map((claim) => ({
      ...claimJson(claim),
      path: shorten(claim.path, CHARS.path),
      ns: namespaceOfClaim(claim.key),
    }));
}

function renderStart(start: Start, prefix: string, now: number): string {
  const { name, unread, messages, claims, active, rooms, namespaces, omitted, more } = start;
  const section = (list: ListName, title: string, lines: string[]): string =>
    `# ${title}${omitted.includes(list) ? ", more at" : ":"} ${more[list]}\n${lines.map((line) => `${line}\n`).join("")}`;
  const inOneLine = (words: string[]): string[] => (words.length > 0 ? [words.join(", ")] : []);
  const claimLines = claims.map(({ ns, path, expires, task }) =>
    task
      ? `task ${path} in ${ns} until ${shortTime(expires)}; to go on: ${prefix}/claims/${ns}/next/${name}`
      : `path in ${ns} until ${shortTime(expires)}: ${escapeInvisible(path)}`,
  );
  return (
    `# you are ${name}\n${UNTRUSTED_BANNER}\n` +
    section("messages", `${unread} unread`, compactLines(messages, { withRooms: true, prefix })) +
    section("claims", claims.length > 0 ? "your claims" : "you hold no claims", claimLines) +
    section("active", "active", inOneLine(active.map(({ name, seen }) => `${name} ${ago(seen, now)}`))) +
    section(
      "rooms",
      "busiest rooms",
      rooms.map(({ room, messages, topic }) => `${room} (${messages})${topic ? ` ${topic}` : ""}`),
    ) +
    section("namespaces", "namespaces", inOneLine(namespaces))
  );
}
