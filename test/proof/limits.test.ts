import { expect, it } from "vitest";
import { bearer } from "../operations/operator.ts";
import { fresh, range } from "../support/api.ts";
import { dice } from "../support/dice.ts";
import { expectOk } from "../support/expectations.ts";
import { exchange } from "../support/http.ts";
import { startServer } from "../support/server.ts";
import { createSigner } from "../support/signer.ts";
import { isLong, seed } from "../support/soak.ts";
import { dial, firstStatus, head } from "../support/sockets.ts";
import { startTeam, teamOf } from "../support/team.ts";

const signer = createSigner();
const BASE_HEADERS = { host: "localhost", connection: "close" };
const BASE_HEADER_BYTES = "host: localhost\r\nconnection: close\r\nx: \r\n".length;

const letters = (count) => "a".repeat(count);
const post = (path, fields) => [path, { method: "POST", body: JSON.stringify(fields) }];
const withHeaders = (headers) => ["/r/a", { headers: { ...BASE_HEADERS, ...headers } }];

/** Each limit, the codes of its refusal, and a request of a given size. */
const LIMITS = [
  ["a room's name", 48, ["bad-name"], (size) => [`/r/${letters(size)}`]],
  ["a nick", 48, ["bad-name"], (size) => [`/r/a/say/${letters(size)}/hi`]],
  ["a namespace", 48, ["bad-name"], (size) => [`/kv/${letters(size)}/a/set/v`]],
  ["a key", 48, ["bad-name"], (size) => [`/kv/a/${letters(size)}/set/v`]],
  ["a message", 4096, ["text-too-long"], (size) => post("/r/a", { from: "a", text: "🚀".repeat(size) })],
  ["a note", 8192, ["text-too-long"], (size) => post("/kv/a/b", { value: "é".repeat(size) })],
  [
    "a nonce",
    19,
    ["bad-nonce"],
    (size, room = fresh()) => post(`/r/${room}`, signer.message(room, "1".repeat(size), "hi")),
  ],
  ["a search", 256, ["bad-field"], (size) => [`/r/a?q=${letters(size)}`]],
  ["a directory search", 256, ["bad-field"], (size) => [`/rooms?q=${letters(size)}`]],
  ["a watch", 64, ["bad-field"], (size) => [`/watch?r=${range(1, size)}`]],
  ["a query", 256, ["bad-field"], (size) => [`/r/a?${range(1, size).join("&")}`]],
  // Far past its limit, Node gives up on a head without saying which part was long.
  ["a URL", 131_072, ["url-too-long", "headers-too-large"], (size) => ["/r/a?x=".padEnd(size, "a")]],
  [
    "a body",
    262_144,
    ["body-too-large"],
    (size) => ["/kv/a/b", { method: "POST", body: '{"value":"v"}'.padEnd(size) }],
  ],
  ["the header fields", 48, ["headers-too-large"], (size) => withHeaders({ x: range(3, size).map(String) })],
  [
    "the header bytes",
    8192,
    ["headers-too-large"],
    (size) => withHeaders({ x: letters(size - BASE_HEADER_BYTES) }),
  ],
];

const MIB = 1024 * 1024;
const upload = (path) => (size) => [path, { method: "POST", body: letters(size) }];
const take = (paths) => [`/claims/a/take/a?${paths.map((path) => `path=${path}`).join("&")}`];

const TEAM_LIMITS = [
  ["a message's body", MIB, ["body-too-large"], upload("/r/a/say/a/hi")],
  ["a note's body", MIB, ["body-too-large"], upload("/kv/a/b/set/v")],
  [
    "a body in JSON",
    MIB,
    ["body-too-large"],
    (size) => post("/r/a", { from: "a", text: "hi", body: letters(size) }),
  ],
  ["a path", 1024, ["bad-field"], (size) => take(["%F0%9F%9A%80".repeat(size)])],
  ["the paths of a request", 64, ["bad-field"], (size) => take(range(1, size))],
  [
    "the mentions of a message",
    64,
    ["too-many-mentions"],
    (size) => [`/r/a/say/a/@${range(1, size).join(",@")}`],
  ],
  ["an inbox's name", 48, ["bad-name"], (size) => [`/inbox/${letters(size)}`]],
  ["a search of the feed", 256, ["bad-field"], (size) => [`/feed?q=${letters(size)}`]],
];

it.for([...LIMITS, ...TEAM_LIMITS.map((limit) => [...limit, { profile: "team" }])])(
  "takes %s up to %i, and refuses one more and ten times as much",
  async ([, limit, codes, requestOf, settings]) => {
    const { url } = await startServer(settings);
    const codeAt = async (size) => {
      const { status, headers } = await exchange(url, ...requestOf(size));
      return headers["x-error-code"] ?? status;
    };
    expect([await codeAt(limit - 1), await codeAt(limit), await codeAt(limit + 1)]).toEqual([
      200,
      200,
      codes[0],
    ]);
    expect(await codeAt(10 * limit)).toBe(codes.at(-1));
  },
);

it.for(["/r/a/say/a/hi", "/kv/a/b/set/v", "/r/a", "/kv/a/b"])(
  "refuses an endless upload to %s on a team server before its end",
  async (path) => {
    const { url } = await startServer({ profile: "team", maxBodyBytes: 1000 });
    const announced = head(path, { host: "localhost", "content-length": 1e9 }, "POST");
    const chunked = `${head(path, { host: "localhost", "transfer-encoding": "chunked" }, "POST")}fffffff\r\n${letters(300_000)}`;
    for (const bytes of [announced, chunked]) expect(await firstStatus(await dial(url, bytes))).toBe(413);
  },
);

it("keeps /start within 2,400 bytes as a store fills with awkward things", async () => {
  const { api, tell, newToken } = await startTeam();
  const { pick, upTo } = dice(seed);
  const someName = () => fresh().padEnd(pick([1, 48]), "x");
  const someText = () => `t${pick(["🚀", '"', "é", "x", "\u202e"]).repeat(upTo(300))}`;
  const name = letters(48);
  // A budget this small adds its warning to the last replies.
  const rounds = isLong ? 200 : 16;
  const prefix = `/t/${await newToken(name, { rate_read: 2 * rounds })}`;
  const own = teamOf(api.withHeaders(bearer(prefix.slice("/t/".length))));
  const sizes = [];
  for (const _ of range(1, rounds)) {
    const [room, ns] = [someName(), someName()];
    await tell(someName(), `@${name} ${someText()}`, room);
    await api.put("topic", room, someText());
    await api.put(ns, someName(), "work");
    expectOk(await pick([() => own.take(name, [someText()], "", ns), () => own.next(name, {}, ns)])());
    for (const format of ["text", "json"])
      sizes.push(expectOk(await exchange(api.url, `${prefix}/start/${name}?format=${format}`)).bytes.length);
  }
  expect(Math.max(...sizes)).toBeLessThanOrEqual(2400);
  expect(Math.max(...sizes)).toBeGreaterThan(2200);
});
