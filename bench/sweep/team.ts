import type { Request } from "../load/connection.ts";
import { TEAM_PROFILE } from "../team/store.ts";
import { diffOf } from "../traffic/diffs.ts";
import { times } from "../traffic/sequences.ts";
import type { RequestCase, RequestJob } from "./case.ts";
import { BODY, CLAIMS, diffOfSize, pathQuery, pathsOf, type Stock, TASKS, UNREAD } from "./team-fill.ts";

const ADMIN_TOKEN = "a-token-for-the-benchmark-only";
const settings = { ...TEAM_PROFILE, CHAT_ADMIN_TOKEN: ADMIN_TOKEN };

type Requests = (count: number) => RequestJob["request"];

function route(id: string, work: string, { size, fill }: Stock, requests: string | Requests): RequestCase {
  return {
    id: `route-${id}`,
    work,
    size,
    at: (count) => ({
      settings,
      fill: fill(count),
      request: typeof requests === "string" ? () => requests : requests(count),
    }),
  };
}

const each = (usual: number, unit: string, write: (index: number) => Request): Stock => ({
  size: [usual, unit],
  fill: (count) => times(count, write),
});
const nothing = (usual: number, unit: string): Stock => ({ size: [usual, unit], fill: () => [] });

const PAGE: Stock = { size: [20, "messages"], fill: UNREAD.fill };
const BODIES = each(20, "bodies", (index) => ({ path: "/r/dev/say/ann/fix", body: diffOf(index, 20_000) }));

const paged =
  (path: string): Requests =>
  (limit) =>
  () =>
    `${path}limit=${limit}`;

const uploading =
  (path: string): Requests =>
  (kilobytes) => {
    const body = diffOfSize(kilobytes);
    return () => ({ path, body });
  };

function asOperator(action: string, name: string): Request {
  const headers = { Authorization: `Bearer ${ADMIN_TOKEN}`, "Content-Type": "application/json" };
  return { path: `/admin/${action}`, headers, body: JSON.stringify({ name }) };
}

/** The requests run on several connections, so each has a name and paths that no other under way has. */
const worker = (serial: number): string => `worker${serial % 50}`;

const takingAndReleasing = (paths: (name: string) => string[]) => (serial: number) => {
  const name = worker(serial);
  return `/claims/files/${serial % 100 < 50 ? "take" : "release"}/${name}?${pathQuery(paths(name))}`;
};

/** The routes of a team's server. */
export const TEAM_CASES: RequestCase[] = [
  route("start-unread", "`/start`", UNREAD, "/start/bob"),
  route("start-claims", "`/start`", CLAIMS, "/start/bob"),
  route("inbox", "`/inbox`", UNREAD, "/inbox/bob"),
  route("inbox-page", "a page of `/inbox`", PAGE, paged("/inbox/bob?")),
  route("feed-text", "a page of `/feed`, text", PAGE, paged("/feed?")),
  route("feed-json", "a page of `/feed`, JSON", PAGE, paged("/feed?format=json&")),
  route("feed-search", "`/feed?q=`, no match", UNREAD, "/feed?q=zeppelin"),
  route("feed-from", "`/feed?from=`, no match", UNREAD, "/feed?from=nobody"),
  route("body-search", "a search of a room's bodies, no match", BODIES, "/r/dev?q=zeppelin"),
  route(
    "compact",
    "the newest messages, compact",
    each(20, "messages", (index) => `/r/dev/say/ann/step%20${index}`),
    paged("/r/dev?format=compact&"),
  ),
  route("standing", "a room with its standing", UNREAD, "/r/room-0?format=json&standing=0&limit=20"),
  route("body", "a message's body", BODY, "/r/dev/1/body"),
  route("body-raw", "a message's body, raw", BODY, "/r/dev/1/body?raw=1"),
  route("body-note", "a note's body", BODY, "/kv/plans/next/body"),
  route("export", "an export with bodies", BODIES, "/r/dev/export?bodies=1"),
  route("say-body", "say with a body", BODY, uploading("/r/dev/say/ann/fix?ack=1")),
  route("set-body", "set a note with a body", BODY, uploading("/kv/plans/next/set/fix")),
  route("mentions", "say with mentions", nothing(2, "names"), (count) => {
    const mentions = times(count, (index) => `%40agent${index}`).join("%20");
    return (serial) => `/r/dev/say/ann/${mentions}%20${serial}?ack=1`;
  }),
  route("take-paths", "take or release paths", nothing(6, "paths"), (count) =>
    takingAndReleasing((name) => pathsOf(name, count)),
  ),
  route("take", "take or release a path", CLAIMS, () => takingAndReleasing((name) => pathsOf(name, 1))),
  route("renew", "renew all of a name's claims", CLAIMS, "/claims/files/take/bob?renew=1"),
  route("claims", "list the claims, JSON", CLAIMS, "/claims/files?format=json"),
  route("claims-path", "who holds a path", CLAIMS, "/claims/files?path=src/ann/file-1.ts"),
  route(
    "next",
    "get the task that one holds",
    TASKS,
    () => (serial) => `/claims/todo/next/${worker(serial)}`,
  ),
  route(
    "names",
    "`/names`",
    each(20, "names", (index) => `/inbox/agent${index}`),
    paged("/names?"),
  ),
  route(
    "namespaces",
    "`/kv`",
    each(20, "namespaces", (index) => `/kv/ns-${index}/key/set/1`),
    paged("/kv?"),
  ),
  route(
    "rotate",
    "rotate a token",
    each(20, "tokens", (index) => asOperator("create-token", `agent${index}`)),
    (count) => (serial) => asOperator("rotate-token", `agent${serial % count}`),
  ),
];
