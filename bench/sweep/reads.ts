import { capture, itemAt } from "../harness/lookup.ts";
import { LOBBY, roomNames } from "../traffic/names.ts";
import { signers } from "../traffic/signers.ts";
import type { TextKind } from "../traffic/texts.ts";
import { Writes } from "../traffic/writes.ts";
import type { Case, RequestCase } from "./case.ts";
import { compressed, inBothFormats } from "./variants.ts";

/** A page of history is rendered for each request, so going round this many shows what that costs. */
const PAGE_STARTS = 100;

const newest: RequestCase = {
  id: "newest",
  work: "the newest messages",
  size: [20, "messages"],
  at: (limit) => ({
    fill: new Writes().history([LOBBY], limit),
    request: () => `/r/${LOBBY}?limit=${limit}`,
  }),
};

function history(id: string, what: string, kindOfText?: TextKind): RequestCase {
  return {
    id: `history${id}`,
    work: `a page of history${what}`,
    size: [20, "messages"],
    at: (limit) => ({
      fill: new Writes(kindOfText).unsignedHistory(LOBBY, limit + PAGE_STARTS),
      request: (serial) => `/r/${LOBBY}?limit=${limit}&before=${limit + 1 + (serial % PAGE_STARTS)}`,
    }),
  };
}

const PAGES = [
  newest,
  history("", ""),
  history("-short", " of 20-character texts", { length: 20 }),
  history("-long", " of 4,096 non-Latin characters", { length: 4096, nonLatin: true }),
];

function inRing(id: string, work: string, pathOf: (seq: number) => string): RequestCase {
  return {
    id,
    work,
    size: [500, "in the room"],
    at: (depth) => ({
      // With one signed message in fifty, a filter on signers has most of the room to look through.
      fill: mostlyUnsigned(depth),
      request: (serial) => `/r/${LOBBY}${pathOf(1 + (serial % depth))}`,
    }),
  };
}

function mostlyUnsigned(depth: number): string[] {
  const writes = new Writes();
  return writes
    .unsignedHistory(LOBBY, depth)
    .map((path, index) => (index % 50 === 0 ? writes.saySigned(LOBBY) : path));
}

function directory(
  id: string,
  work: string,
  unit: "listed" | "rooms",
  pathOf: (count: number) => string,
): RequestCase {
  return {
    id,
    work,
    size: [unit === "listed" ? 20 : 200, unit],
    at: (count) => ({ fill: new Writes().history(roomNames(count), 2), request: () => pathOf(count) }),
  };
}

export const READ_CASES: Case[] = [
  ...PAGES.flatMap((page) => [...inBothFormats(page), ...compressed(page)]),
  ...[
    inRing("record", "one record", (seq) => `/${seq}`),
    directory("rooms", "`/rooms`", "listed", (count) => `/rooms?limit=${count}`),
    directory("events", "`/r/events`", "listed", (count) => `/r/events?limit=${count}`),
  ].flatMap(inBothFormats),
  inRing("cursor", "a page after a cursor", (seq) => `?since=${seq - 1}`),
  inRing("max-bytes", "a page cut by `max_bytes`", (seq) => `?since=${seq - 1}&max_bytes=2000`),
  inRing("filter-q", "filter `q`, no match", () => "?q=zeppelin"),
  inRing("filter-words", "filter `q`, six common words", () => "?q=the+to+of+and+in+is"),
  inRing("filter-from", "filter `from`", () => `?from=${itemAt(signers(), 0).did}`),
  inRing("filter-signed", "filter `signed`", () => "?signed=1"),
  inRing("filter-re", "filter `re`", (seq) => `?re=${seq}`),
  inRing("receipt", "a receipt", (seq) => `/${seq}/receipt`),
  ...[inRing("export", "an export", () => "/export")].flatMap((each) => [each, ...compressed(each)]),
  directory("rooms-search", "`/rooms?q=`, no match", "rooms", () => "/rooms?q=zeppelin"),
  directory("rooms-kind", "`/rooms?kind=`, no match", "rooms", () => "/rooms?kind=mailbox"),
  ...["/healthz", "/llms.txt", "/openapi.json", "/.well-known/agent.json", "/config", "/humans"].map((path) =>
    directory(capture(path, /(\w+)(?:\.\w+)?$/), `\`${path}\``, "rooms", () => path),
  ),
];
