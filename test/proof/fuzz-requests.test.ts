import fc from "fast-check";
import { expect, it } from "vitest";
import { PARAMETERS } from "../../src/server/documents/parameters.ts";
import { decodeSegment } from "../../src/server/http/target.ts";
import { ROUTES } from "../../src/server/routes.ts";
import { TEAM_ROUTES } from "../../src/server/team/routes.ts";
import { connect } from "../support/api.ts";
import { anyJson, awkward, damaged, forAll, withBadMember } from "../support/fuzz.ts";
import { exchange } from "../support/http.ts";
import { recordingLogger } from "../support/log.ts";
import { startServer } from "../support/server.ts";
import { createSigner, sha256 } from "../support/signer.ts";
import { dial, head, heard, statusesIn } from "../support/sockets.ts";

const ADMIN = { authorization: "Bearer admin-secret" };
const signer = createSigner(sha256("fuzz"));
const signed = signer.message("lobby", 7, "hi");
const VALID = {
  ...signed,
  room: "lobby",
  nick: "bob",
  name: "bob",
  ns: "team",
  key: "plan",
  value: "v",
  seq: "1",
};

/** Waiting is off, so a request that is not answered at once has hung. */
async function startTarget(profile = "public") {
  const { lines, logger } = recordingLogger("error");
  const server = await startServer({ profile, maxWait: 0, adminToken: "admin-secret" }, { logger });
  const api = connect(server);
  await api.say("lobby", "@bob\n🚀");
  await api.fill("lobby", 4);
  await api.put("team", "plan", "v\n🚀");
  const cursor = profile === "team" ? (await api.json("/inbox/bob")).cursor : "1";
  return {
    /** Any request to one of its routes. */
    targets: (method) => routes(profile, method).chain((route) => targetOf(route, cursor)),
    url: server.url,
    async expectSound(target, options) {
      const { status, headers, text } = await exchange(server.url, target, options);
      // The log is emptied, so that one fault does not fail every input that is tried while shrinking.
      expect(lines.splice(0)).toEqual([]);
      expect(status, text).toBeLessThan(500);
      if (status >= 400) expect(headers["x-error-code"]).toBeDefined();
    },
    lines,
  };
}

/** As UTF-8, with only the bytes escaped that cannot be in a request line. */
const onTheWire = (text) =>
  Buffer.from(text)
    .toString("latin1")
    .replace(/[^!-~\x80-\xff]/g, encodeURIComponent);
const nearly = (valid) => fc.oneof({ weight: 5, arbitrary: fc.constant(valid) }, awkward, damaged(valid));
const pathOf = ({ path }) =>
  fc
    .tuple(
      ...path
        .split(/(\{\w+\})/)
        .map((piece) => (piece[0] === "{" ? nearly(VALID[piece.slice(1, -1)]) : fc.constant(piece))),
    )
    .map((pieces) => pieces.join(""));
const queryOf = ({ query = Object.keys(PARAMETERS), needs }, cursor) =>
  fc
    .array(
      fc.tuple(
        fc.constantFrom(needs ?? "format", ...query),
        fc.oneof(
          awkward,
          nearly("1"),
          nearly("json"),
          nearly("lobby:1"),
          nearly("team/plan:1"),
          fc.constantFrom(cursor, "plan", "src/a", "12h", "2030-01-01T00:00Z", "cteam/").chain(nearly),
        ),
      ),
      { maxLength: 4 },
    )
    .map((pairs) => `?${pairs.map((pair) => pair.join("=")).join("&")}`);
const targetOf = (route, cursor) =>
  fc.tuple(pathOf(route), queryOf(route, cursor)).map((parts) => onTheWire(parts.join("")));
const PROFILES = { public: ROUTES, team: TEAM_ROUTES };
const routes = (profile, method) =>
  fc.constantFrom(
    ...PROFILES[profile].filter((route) => route.method === method && (route.budget || route.audience)),
  );

it("decodes any text that was encoded into a path", () =>
  forAll(500, fc.string({ unit: "binary" }), async (text) => {
    expect(decodeSegment(encodeURIComponent(text))).toBe(text);
  }));

it.for(Object.keys(PROFILES))(
  "answers any target, cursor and DID on each GET route of a %s server",
  async (profile) => {
    const { expectSound, targets } = await startTarget(profile);
    await forAll(1000, targets("GET"), (target) =>
      expectSound(target, { headers: /^\/(admin|metrics)/.test(target) ? ADMIN : {} }),
    );
  },
);

it.for(Object.keys(PROFILES))("answers any body on each POST route of a %s server", async (profile) => {
  const { expectSound, targets } = await startTarget(profile);
  const fields = fc.oneof(
    ...[
      signed,
      { from: "bob", text: "hi", id: "a", ack: "1" },
      { from: "bob", text: "hi", body: "a\nb", re: "1", bridged: "1" },
      { value: "v", body: "a\nb" },
      { value: "v", if: "v", if_absent: "0", if_rev: "1", ttl: "5", meta: "1" },
      signer.note("team", "plan", 7, "v"),
      { room: "other", seq: 1 },
      { room: "other", idle_seconds: 1, max_bytes: 1 },
      { room: "d-other", did: signer.did },
      { name: "token", rate_read: 1 },
      { target: "192.0.2.0/24" },
    ].map(withBadMember),
    anyJson,
  );
  const body = fc.oneof(
    fields.map((value) => JSON.stringify(value)),
    damaged(JSON.stringify(signed)),
  );
  await forAll(600, targets("POST"), body, (target, body) =>
    expectSound(target, { method: "POST", body, headers: target.startsWith("/admin") ? ADMIN : {} }),
  );
});

it("refuses an option that is in the query, and in the JSON as an object", async () => {
  const { expectSound } = await startTarget();
  await expectSound("/kv/a/b?ttl=5", { method: "POST", body: '{"value":"v","ttl":{"toString":1}}' });
});

it("answers any value of the headers that it reads", async () => {
  const { expectSound } = await startTarget();
  const valid = {
    host: "localhost:80",
    origin: "https://example.org",
    referer: "https://example.org/page",
    authorization: "Bearer abc",
    accept: "text/markdown;q=0.5, */*",
    "accept-encoding": "gzip;q=0.5, br",
    "last-event-id": "1.1",
  };
  const header = fc
    .constantFrom(...Object.keys(valid))
    .chain((name) => damaged(valid[name]).map((value) => ({ [name]: onTheWire(value) || "-" })));
  const target = fc.constantFrom(
    "/",
    "/llms.txt",
    "/sitemap.xml",
    "/openapi.json",
    "/r/lobby/say/a/b",
    "/watch?r=lobby&kv=team/plan",
  );
  await forAll(300, target, header, (target, headers) =>
    expectSound(target, { headers: { accept: "text/event-stream", ...headers } }),
  );
});

it("closes, and logs no fault, after any bytes in place of a request", async () => {
  const { url, lines } = await startTarget();
  const chunked = `${head("/kv/a/b", { "transfer-encoding": "chunked" }, "POST")}d\r\n{"value":"v"}\r\n0\r\n\r\n`;
  await forAll(
    300,
    damaged(head("/r/lobby?since=1").repeat(2), head("http://localhost/rooms"), chunked),
    async (bytes) => {
      const text = await heard((await dial(url, bytes)).end());
      expect(statusesIn(text).filter((status) => status >= 500)).toEqual([]);
      expect(lines).toEqual([]);
    },
  );
});
