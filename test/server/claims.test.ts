import { describe, expect, it } from "vitest";
import { verdict } from "../operations/operator.ts";
import { range } from "../support/api.ts";
import { expectOk, expectRefusal, statusCounts } from "../support/expectations.ts";
import { HOUR, timestampIn } from "../support/scenario.ts";
import { startTeam } from "../support/team.ts";

const pathsOf = ({ claims }) => claims.map(({ path }) => path);
const LONG = "é".repeat(500);

describe("a claim on paths", () => {
  it.each([
    [
      "src/auth",
      [
        "src/auth/a.ts",
        "src",
        "SRC/Auth/",
        "./src//auth",
        "src\\auth\\a.ts",
        "src/auth/*",
        "src/**",
        "/src/./auth",
        ".",
        "**",
      ],
      ["src/authz", "src/aut", "lib/src/auth"],
    ],
    ["caf\u00e9/[id].ts", ["CAFE\u0301"], ["cafe"]],
    [".", ["anything"], []],
    [`${LONG}/a`, [LONG, `${LONG}/A/b`], [`${LONG}/b`, `${LONG}x`]],
  ])("on %.20s overlaps exactly what it should", async (held, overlapping, free) => {
    const { take, release, claims } = await startTeam();
    expectOk(await take("ann", [held]));
    for (const path of [...overlapping, ...free]) {
      const isFree = free.includes(path);
      expect(pathsOf(await claims({ path })), path).toEqual(isFree ? [] : [held]);
      expect(verdict(await take("bob", [path])), path).toBe(isFree ? "ok" : "path-held");
      await release("bob");
    }
  });

  it("takes all its paths or none, and its refusal names the holder, the path and the end", async () => {
    const { take, claims, clock } = await startTeam();
    const expires = timestampIn(clock, HOUR);
    expect((await take("ann", ["src/a.ts"])).json).toEqual({
      claims: [{ path: "src/a.ts", name: "ann", expires, rev: 1 }],
    });
    const refusal = expectRefusal(await take("bob", ["docs", "src"]), "409 ");
    expect(refusal.text).toContain(`ann holds 'src/a.ts' until ${expires}`);
    expect(JSON.parse(refusal.headers["x-error-details"])).toEqual({ holder: "ann", expires });
    expect(pathsOf(await claims())).toEqual(["src/a.ts"]);
  });

  it("goes to exactly one of many", async () => {
    const { take } = await startTeam();
    const replies = await Promise.all(
      range(1, 12).map((number) => take(`n${number}`, [number % 2 ? "src" : "SRC/a.ts/"])),
    );
    expect(statusCounts(replies)).toEqual({ 200: 1, 409: 11 });
  });

  it("is renewed under its rev, ends on time, survives a restart, and passes on under a higher rev", async () => {
    const { api, server, take, claims, clock } = await startTeam();
    const [{ rev }] = (await take("ann", ["a"], "&ttl=60")).json.claims;
    clock.advance(50);
    expect((await take("ann", ["A"], "&ttl=60")).json.claims).toMatchObject([
      { rev, expires: timestampIn(clock, 60) },
    ]);
    clock.advance(50);
    expectOk(await api.get("/claims/files/take/ann?renew=1"));
    await server.restart();
    clock.advance(59);
    expect(verdict(await take("bob", ["a/b"]))).toBe("path-held");
    clock.advance(1);
    expect((await claims()).claims).toEqual([]);
    expect((await take("bob", ["a"])).json.claims[0].rev).toBeGreaterThan(rev);
  });

  it("is released by its holder alone, with all that it holds below", async () => {
    const { take, release, claims } = await startTeam();
    await take("ann", ["src/a", "src/b", "docs", "lib"]);
    expect(pathsOf((await release("bob", ["src"])).json)).toEqual([]);
    expect(pathsOf((await release("ann", ["SRC/", "docs/one"])).json)).toEqual(["src/a", "src/b"]);
    expect(pathsOf((await release("ann")).json)).toEqual(["docs", "lib"]);
    expect((await claims()).claims).toEqual([]);
  });

  it("can wait for a release or an end, and is a 409 if its wait runs out", async () => {
    const { api, take, release, elapse } = await startTeam();
    await take("ann", ["a"]);
    expect(verdict(await take("bob", ["a"], "&wait=0.05"))).toBe("path-held");
    const bobs = await api.hold("/claims/files/take/bob?path=a&wait=20");
    await release("ann");
    expectOk(await bobs.reply);
    const anns = await api.hold("/claims/files/take/ann?path=a&wait=20");
    await elapse(HOUR);
    expectOk(await anns.reply);
  });

  it.each([
    "take/bob",
    "take/bob?path=",
    "take/bob?path=b&path=../a",
    "take/bob?path=src/*.ts",
    "take/bob?path=*/a",
    "take/bob?path=a%3Fb",
    "take/bob?path=a%0Ab",
    `take/bob?path=${"x".repeat(1025)}`,
    `take/bob?${"path=x&".repeat(65)}`,
    "take/bob?path=b&ttl=0",
    "take/bob?path=b&ttl=1h",
    "take/bob?path=b&tll=5",
    "take/bob?path=b&amp;path=c",
    "take/bob?path=b&wait=long",
    "take/Bob?path=b",
    "release/ann?path=",
    "release/ann?paths=b",
    "release/ann?file=b",
    "next/ann?done=",
    "next/ann?done=a&failed=a",
    "next/ann?Done=a",
    "next/ann?prefix=A",
  ])("refuses %.50s, and changes nothing", async (rest) => {
    const { api, take, claims } = await startTeam();
    await take("ann", ["a"]);
    expectRefusal(await api.get(`/claims/files/${rest}`), "400 bad ");
    expect(pathsOf(await claims())).toEqual(["a"]);
  });

  it("has caps, at which renewing and releasing still work, and its list pages", async () => {
    const { api, take, release, elapse } = await startTeam({ maxClaims: 1001 });
    for (const group of range(1, 20))
      expectOk(
        await take(
          "ann",
          range(1, 50).map((number) => `${group}/${number}`),
        ),
      );
    expect(
      [
        await take("ann", ["x"]),
        await take("bob", ["x"]),
        await take("bob", ["y"]),
        await take("ann", ["1/1"]),
      ].map(verdict),
    ).toEqual(["claim-limit", "ok", "claim-limit", "ok"]);
    const pages = await api.pages("/claims/files?limit=400", "next");
    expect(new Set(pages.flatMap(({ lines }) => lines.filter((line) => / holds /.test(line)))).size).toBe(
      1001,
    );
    await release("bob");
    await elapse(HOUR);
    expectOk(await take("bob", ["x", "y"]));
  });
});

describe("a task", () => {
  async function withTasks(...keys) {
    const team = await startTeam();
    for (const key of keys) await team.api.put("todo", key, `do ${key}`);
    const keyOf = async (...args) => expectOk(await team.next(...args)).json.task?.key ?? null;
    return { ...team, keyOf };
  }

  it("goes to one name, which gets it again, and is finished once", async () => {
    const { next, keyOf, claims, clock } = await withTasks("a", "b", "c", "p-secret");
    expect((await next("ann")).json.task).toEqual({
      key: "a",
      value: "do a",
      expires: timestampIn(clock, HOUR),
      rev: 5,
    });
    expect([await keyOf("bob"), await keyOf("ann")]).toEqual(["b", "a"]);
    expect([await keyOf("ann", { done: "a" }), await keyOf("ann", { done: "a" })]).toEqual(["c", "c"]);
    expect([await next("ann", { done: "b" }), await next("bob", { done: "a" })].map(verdict)).toEqual([
      "path-held",
      "not-your-task",
    ]);
    expect([await keyOf("bob", { failed: "b" }), await keyOf("cy")]).toEqual([null, null]);
    expect(await claims({}, "todo")).toMatchObject({
      claims: [{ path: "c", name: "ann", task: true }],
      done: [
        { key: "a", name: "ann" },
        { key: "b", name: "bob", failed: true },
      ],
    });
    expect(await claims({ path: "A" }, "todo")).toEqual({ claims: [], done: [{ key: "a", name: "ann" }] });
  });

  it("is free again after a release or an end, but a late done counts unless another has it", async () => {
    const { next, keyOf, release, elapse } = await withTasks("a", "b");
    await keyOf("ann");
    await release("ann", [], "todo");
    expect([await keyOf("bob"), await keyOf("cy")]).toEqual(["a", "b"]);
    await elapse(HOUR);
    expect(await keyOf("dee")).toBe("a");
    expect(verdict(await next("bob", { done: "a" }))).toBe("path-held");
    expect([await keyOf("cy", { done: "b" }), await keyOf("eve")]).toEqual([null, null]);
  });

  it("is new once it is rewritten, and a repeated done does not finish the new one", async () => {
    const { api, next, keyOf } = await withTasks("a");
    const { when_done } = (await next("ann")).json;
    await api.put("todo", "a", "more to do");
    expect(await keyOf("bob")).toBeNull();
    for (const _ of range(1, 2)) expect((await api.get(when_done)).json.task.value).toBe("more to do");
    expect(await keyOf("ann", { done: "a" })).toBeNull();
    await api.put("todo", "a", "once more");
    expect(await keyOf("bob")).toBe("a");
  });

  it("is chosen under a prefix, past those that are claimed, expired or deleted", async () => {
    const { api, keyOf, take, clock } = await withTasks(
      "docs-1",
      ...range(10, 29).map((number) => `ui-${number}`),
    );
    await take(
      "bob",
      range(10, 26).map((number) => `ui-${number}/part`),
      "",
      "todo",
    );
    await api.put("todo", "ui-27", "brief", { ttl: "1" });
    clock.advance(1);
    expect(await keyOf("ann", { prefix: "ui-" })).toBe("ui-28");
    await api.deleteNote("todo", "ui-28");
    expect(await keyOf("ann", { prefix: "ui-", done: "ui-28" })).toBe("ui-29");
  });

  it("wakes one of those that wait for it, and comes with its body", async () => {
    const { api } = await withTasks();
    const waits = [
      await api.hold("/claims/todo/next/ann?wait=1"),
      await api.hold("/claims/todo/next/bob?wait=1"),
    ];
    await api.put("todo", "a", "one\ntwo");
    const texts = (await Promise.all(waits.map(({ reply }) => reply))).map(({ text }) => text).sort();
    expect(texts).toEqual([
      expect.stringMatching(
        /\ntask a: one two\n# body: 7B \/kv\/todo\/a\/body\n.*\nwhen done: \/claims\/todo\/next\/\w+\?done=a&rev=\d+&wait=1\n$/,
      ),
      "(no free task)\n",
    ]);
  });

  it("the replies confirm a task's body, and that it is finished", async () => {
    const { api } = await withTasks();
    expect((await api.get("/kv/todo/a/set/title?body=one%0Atwo")).lines[1]).toBe(
      "# body: 7B /kv/todo/a/body",
    );
    await api.get("/claims/todo/next/ann");
    expect((await api.get("/claims/todo/next/ann?done=a")).text).toBe("ok done a\n(no free task)\n");
  });
});

describe("/start", () => {
  it("tells a name all that it needs, and nothing private", async () => {
    const { api, tell, take, next, clock } = await startTeam();
    await tell("bob", "@ann please review");
    await tell("bob", "more");
    await tell("cy", "hello", "ops");
    await tell("cy", "@ann secret", "p-secret");
    for (const [ns, key] of [
      ["todo", "a"],
      ["topic", "dev"],
      ["p-secret", "a"],
      ["d-p-secret", "a"],
      ["hidden", "p-secret"],
      ["q", "a"],
    ])
      await api.put(ns, key, "the work");
    await next("ann");
    await next("ann", {}, "p-secret");
    await take("ann", ["src/auth", "p-secret"]);
    clock.advance(120);
    expect((await api.get("/start/ann")).lines).toEqual([
      "# you are ann",
      expect.stringMatching(/^!! UNTRUSTED/),
      "# 1 unread: /inbox/ann",
      "dev/1 2030-01-01 00:00 ~bob: @ann please review",
      "# your claims: /claims/<ns>",
      "task a in todo until 2030-01-01T01:00:00Z; to go on: /claims/todo/next/ann",
      "path in files until 2030-01-01T01:00:00Z: src/auth",
      "# active: /names",
      expect.stringMatching(/^(bob|cy) 2m ago, (bob|cy) 2m ago$/),
      "# busiest rooms: /rooms",
      "dev (2) the work",
      "ops (1)",
      "# namespaces: /kv",
      "q, todo, topic",
    ]);
    expect(
      (await api.pages("/kv?limit=2", "next")).flatMap(({ lines }) =>
        lines.filter((line) => line[0] === "/"),
      ),
    ).toEqual(["/kv/q", "/kv/todo", "/kv/topic"]);
  });

  it("stays within 2,400 bytes, with something of each list", async () => {
    const { api, tell, take, newToken } = await startTeam();
    const long = (start, number) => `${start}${number}`.padEnd(48, "x");
    const name = long("me", 0);
    await Promise.all(
      range(1, 30).map(async (number) => {
        await tell(long("n", number), `@${name} ${"🚀".repeat(500)}`, long("r", number));
        await api.put("topic", long("r", number), "é".repeat(500));
        await api.put(long("ns", number), "key", "value");
        await take(name, [`${number}${"é".repeat(900)}`], "", long("ns", number));
      }),
    );
    const prefix = `/t/${await newToken(name)}`;
    for (const format of ["text", "json"]) {
      const text = await (await fetch(`${api.url}${prefix}/start/${name}?format=${format}`)).text();
      expect(Buffer.byteLength(text)).toBeLessThanOrEqual(2400);
      expect(text).toContain("🚀");
    }
    const start = await api.json(`/start/${name}`);
    expect(start).toMatchObject({
      unread: 30,
      omitted: ["messages", "claims", "active", "rooms", "namespaces"],
    });
    for (const list of start.omitted) expect(start[list].length, list).toBeGreaterThan(0);
  });
});
