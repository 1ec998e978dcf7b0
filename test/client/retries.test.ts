import { inspect } from "node:util";
import { describe, expect, test, vi } from "vitest";
import {
  RateLimitedError,
  RefusedError,
  UnexpectedReplyError,
  UnreachableError,
  WriteMayHaveLandedError,
} from "../../src/client/index.ts";
import { REFUSALS } from "../../src/rules/refusals.ts";
import { agentOf, clientOf, failureOf, newIdentity, scripted, serveHttp } from "../support/client.ts";
import { startServer } from "../support/server.ts";

vi.mock("../../src/client/core/timers.ts", async (original) => ({
  ...(await original()),
  pause: vi.fn(async () => {}),
}));
const { pause: sleep } = await import("../../src/client/core/timers.ts");

/** The pauses that `act` asks for, in milliseconds. None of them is waited out. */
async function pausesOf(act) {
  sleep.mockClear();
  await act().catch(() => {});
  return sleep.mock.calls.map(([ms]) => ms);
}

const failure = (code) => new TypeError("fetch failed", { cause: Object.assign(new Error(code), { code }) });
const [CUT, NO_SERVER] = [failure("ECONNRESET"), failure("ECONNREFUSED")];
const status = (code, body = "the body") => ({ status: code, body });
const STALE = "400 nonce 5 is not greater than 5, the last one this key used";
const OPERATIONS = {
  read: (client) => client.readRoom("lobby"),
  "signed write": (client) => client.saySigned({ room: "lobby", text: "hi", ...newIdentity() }),
  "unsigned write": (client) => client.notesSet("ns", "key", "value"),
};

test.each([
  ["read", "a cut connection", [CUT]],
  ["read", "429, 502 and 503", [status(429), status(502), status(503)]],
  ["read", "504", [status(504)]],
  ["signed write", "a cut connection and 504", [CUT, status(504)]],
  ["unsigned write", "a refused connection and 429", [NO_SERVER, status(429)]],
])("a %s is sent again unchanged after %s", async (operation, _, failures) => {
  const { client, calls } = scripted([...failures, "ok"]);
  await OPERATIONS[operation](client);
  expect(calls.map(({ path }) => path)).toEqual(Array(failures.length + 1).fill(calls[0].path));
});

test.each([
  ["read", "failed after 4 attempts", 4, UnreachableError, [CUT]],
  ["read", "HTTP 500", 1, RefusedError, [status(500)]],
  ["read", "HTTP 400", 1, RefusedError, [status(400)]],
  ["read", "HTTP 503", 4, RefusedError, [status(503)]],
  ["read", "HTTP 429", 4, RateLimitedError, [status(429)]],
  ["read", "HTTP 429", 1, RateLimitedError, [{ status: 429, headers: { "retry-after": "3600" } }]],
  ["read", "web page", 1, UnexpectedReplyError, ["\n<!DOCTYPE html><p>the body"]],
  ["signed write", "HTTP 403", 1, RefusedError, [status(403)]],
  ["signed write", "HTTP 422", 2, RefusedError, [status(429), status(422)]],
  ["signed write", "technocore serve", 4, UnreachableError, [NO_SERVER]],
  ["signed write", "may have landed", 2, WriteMayHaveLandedError, [CUT, status(403)]],
  ["signed write", "may have landed", 2, WriteMayHaveLandedError, [status(502), status(422)]],
  ["signed write", "may have landed", 2, WriteMayHaveLandedError, [CUT, status(400, STALE)]],
  ["signed write", "failed after 4 attempts", 4, WriteMayHaveLandedError, [CUT, NO_SERVER]],
  ["unsigned write", "may have landed", 1, WriteMayHaveLandedError, [CUT]],
  ["unsigned write", "HTTP 504", 1, WriteMayHaveLandedError, [status(504)]],
  ["unsigned write", "HTTP 500", 1, WriteMayHaveLandedError, [status(500)]],
])("a %s fails with '%s' after %i attempts (%$)", async (operation, fragment, attempts, kind, replies) => {
  const { client, calls } = scripted(replies);
  const error = await failureOf(OPERATIONS[operation](client));
  expect([error.constructor, error.name, calls.length]).toEqual([kind, kind.name, attempts]);
  expect(error.message).toContain(fragment);
  expect(error.message).not.toContain("the body");
  if (kind === WriteMayHaveLandedError)
    expect(error).toMatchObject({ attempts, status: replies.at(-1).status ?? 0 });
  if (replies.at(-1) instanceof Error) expect(error.cause).toBe(replies.at(-1));
});

test("a resend that is already stored is a success with its seq", async () => {
  const { client } = scripted([CUT, status(400, `${STALE}\nalready stored: /r/lobby/12\n`)]);
  expect(await OPERATIONS["signed write"](client)).toMatchObject({ swept: "hi", seq: 12 });
});

test.each(Object.keys(REFUSALS).filter((code) => REFUSALS[code].status === 503))(
  "an unsigned write is sent again after the server's own 503 %s",
  async (code) => {
    const { client, calls } = scripted([
      status(503, `503 ${REFUSALS[code].body({ cause: "disk full" })}\n`),
      "ok",
    ]);
    await OPERATIONS["unsigned write"](client);
    expect(calls).toHaveLength(2);
  },
);

test("the deadline holds even if fetch ignores its signal", async () => {
  const { client, calls } = scripted([new Promise(() => {})], { requestTimeoutMs: 5, maxRetries: 1 });
  await expect(client.readRoom("lobby")).rejects.toThrow("(timed out): failed after 2 attempts");
  expect(calls.map(({ signal }) => signal.aborted)).toEqual([true, true]);
});

test("a redirect is not followed", async () => {
  const seen = [];
  const server = await serveHttp((request, response) => {
    seen.push(request.url);
    response.writeHead(302, { location: "/elsewhere" }).end();
  });
  await expect(clientOf(server).notesList("ns")).rejects.toThrow(UnexpectedReplyError);
  expect(seen).toEqual(["/kv/ns"]);
});

describe("pauses", () => {
  const retryAfter = (value) => ({ status: 429, headers: { "retry-after": value } });
  test.each([
    ["double up to 30 s", [CUT], [2000, 4000, 8000, 16_000, 30_000]],
    [
      "follow a positive Retry-After",
      [retryAfter("0.25"), retryAfter("0"), retryAfter("soon"), "ok"],
      [250, 4000, 8000],
    ],
  ])("between attempts %s", async (_, replies, expected) => {
    const { client } = scripted(replies, { retryBaseMs: undefined, maxRetries: 5 });
    expect(await pausesOf(() => client.readRoom("lobby"))).toEqual(expected);
  });

  const manifest = JSON.stringify({ limits: { reads_per_minute_per_ip: 6, writes_per_minute_per_ip: 4 } });
  test.each([
    ["the caller's interval", "read", { manifest, minReadIntervalMs: 70 }, [70, 140, 210]],
    ["the published read budget", "read", { manifest }, [10_000]],
    ["the published write budget", "unsigned write", { manifest }, [15_000, 30_000]],
    ["600 ms if nothing is published", "read", {}, [600, 1200, 1800]],
    ["2500 ms if nothing is published", "unsigned write", {}, [2500, 5000, 7500]],
  ])("of four requests at once follow %s", async (_, operation, options, expected) => {
    const now = vi.spyOn(performance, "now").mockReturnValue(1000);
    const { client } = scripted(["ok"], {
      minReadIntervalMs: undefined,
      minWriteIntervalMs: undefined,
      ...options,
    });
    const pauses = await pausesOf(() => Promise.all([1, 2, 3, 4].map(() => OPERATIONS[operation](client))));
    now.mockRestore();
    expect(pauses).toEqual(expected);
  });
});

test("no error shows a key, a signature or a private name, however it is printed", async () => {
  const server = await startServer();
  const [owner, other] = [agentOf(server), agentOf(server)];
  await owner.client.rooms.claim("d-p-secret");
  await owner.client.notes.set("p-secret", "p-secret", "value");
  const errors = await Promise.all(
    [
      other.client.rooms.post("d-p-secret", "hi"),
      other.client.rooms.post("p-secret!", "hi"),
      other.client.notes.set("p-secret", "p-secret", "value", { ifAbsent: true }),
      other.client.notesGet("ns", "p-secret"),
      scripted([CUT]).client.saySigned({ room: "p-secret", text: "hi", ...other.identity }),
    ].map(failureOf),
  );
  expect(errors[0]).toMatchObject({
    status: 403,
    code: expect.any(String),
    help: expect.stringContaining("not listed"),
  });
  const printed = inspect([errors, other], { depth: 9 }) + JSON.stringify([errors, other]);
  expect(printed).not.toMatch(/secret|say-signed|[\w-]{86}/);
  expect(printed).not.toContain(other.identity.privateKey.export({ format: "jwk" }).d);
});
