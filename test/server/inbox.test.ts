import { describe, expect, it } from "vitest";
import { bearer, verdict } from "../operations/operator.ts";
import { range } from "../support/api.ts";
import { expectOk, expectRefusal, footer } from "../support/expectations.ts";
import { HOUR, startScenario } from "../support/scenario.ts";
import { createSigner } from "../support/signer.ts";
import { startTeam, teamOf, textsOf } from "../support/team.ts";

describe("the feed", () => {
  it("has every listed room's messages in one order, and pages both ways", async () => {
    const { api, tell, feed } = await startTeam();
    for (const [index, room] of ["a", "p-secret", "e-b", "a", "d-p-x", "c", "a"].entries())
      await tell("ann", `m${index}`, room);
    const all = ["m0", "m2", "m3", "m5", "m6"];
    expect((await feed()).messages.map(({ room }) => room)).toEqual(["a", "e-b", "a", "c", "a"]);

    const forwards = [];
    for (
      let page = await feed({ since: 0, limit: 2 });
      page.messages.length > 0;
      page = (await api.get(page.next)).json
    )
      forwards.push(...textsOf(page));
    expect(forwards).toEqual(all);
    const newest = await feed({ limit: 3 });
    expect([textsOf(await feed({ before: newest.older })), textsOf(newest)]).toEqual([
      all.slice(0, 2),
      all.slice(2),
    ]);
    await tell("bob", "later");
    expect(textsOf(await feed({ since: newest.cursor }))).toEqual(["later"]);
  });

  it("starts at a time or an age, filters, and fits a size", async () => {
    const { api, tell, feed, clock } = await startTeam();
    const signer = createSigner();
    await tell("ann", "old deploy");
    clock.advance(13 * HOUR);
    await tell("bob", "new deploy");
    await api.saySigned(signer, "dev", 1, "signed");
    expect(textsOf(await feed({ after: "12h" }))).toEqual(["new deploy", "signed"]);
    expect(textsOf(await feed({ after: "2030-01-01T00:00:00Z", q: "DEPLOY" }))).toEqual(["new deploy"]);
    expect(textsOf(await feed({ after: "2030-01-01T00:30+01:00", from: "ann" }))).toEqual(["old deploy"]);
    expect(textsOf(await feed({ signed: 1 }))).toEqual(["signed"]);
    const small = await feed({ since: 0, max_bytes: 1 });
    expect([textsOf(small), textsOf(await feed({ since: small.cursor }))]).toEqual([
      ["old deploy"],
      ["new deploy", "signed"],
    ]);
  });

  it.each([
    "since=7",
    "since=",
    "before=zzzzzzzzzz",
    "after=yesterday",
    "after=2030-13-01",
    "signed=maybe",
    "Since=0",
  ])("refuses %s", async (query) => {
    expect(verdict(await (await startTeam()).api.get(`/feed?${query}`))).toBe("bad-field");
  });

  it("refuses another store's cursor", async () => {
    const [one, other] = [await startTeam(), await startTeam()];
    expectRefusal(await other.api.get(`/feed?since=${(await one.feed()).cursor}`), "400 bad since");
  });

  it("wakes a wait for a match, and for nothing private", async () => {
    const { api, tell, feed } = await startTeam();
    const { reply } = await api.hold(`/feed?since=${(await feed()).cursor}&q=match&wait=20&format=json`);
    await tell("ann", "match", "p-secret");
    await tell("ann", "other");
    await tell("ann", "a match");
    expect(textsOf((await reply).json)).toEqual(["a match"]);
  });

  it("gains what a public server stored, in the order of its times, with its mentions and tasks", async () => {
    const { api, server, clock } = await startScenario();
    const { tell } = teamOf(api);
    for (const [from, text, room] of [
      ["ann", "question", "b"],
      ["bob", "@ann one", "a"],
      ["bob", "@ann hidden", "p-a"],
      ["bob", "re:1 answer", "b"],
      ["bob", "@all brief", "e-a"],
    ]) {
      await tell(from, text, room);
      clock.advance(1);
    }
    await api.put("todo", "task", "old task");
    await server.restart({ profile: "team" });
    const team = teamOf(api.withHeaders({}));
    await team.tell("bob", "@ann new");
    expect(textsOf(await team.feed())).toEqual([
      "question",
      "@ann one",
      "re:1 answer",
      "@all brief",
      "@ann new",
    ]);
    expect(textsOf(await team.inbox("ann"))).toEqual(["@ann one", "re:1 answer", "@all brief", "@ann new"]);
    expect((await team.next("ann")).json.task.value).toBe("old task");
  });
});

describe("an inbox", () => {
  it("has whole-word mentions and replies, and nothing else", async () => {
    const { tell, inbox } = await startTeam();
    await tell("ann", "a question for @ann herself");
    await tell("bob", "bob's own");
    const wanted = [
      "@ann, hi",
      "(@ANN)",
      "ask @Ann.",
      "请@ann看",
      "@ann- now",
      "re:1 yes",
      "Re: 1 yes",
      "re:1: yes",
      "re:1 @ann @all once",
    ];
    const unwanted = [
      "@anna",
      "x@ann.org",
      "@ann-2",
      "@ann_b",
      "@annä",
      "re:2 no",
      "re:11 no",
      "see re:1 no",
      "re:99 no",
    ];
    for (const text of [...wanted, ...unwanted]) await tell("bob", text);
    await tell("bob", "re:1 another room's first", "ops");
    await tell("bob", "@ann private", "p-secret");
    await tell("bob", "@ann from afar", "dev", { bridged: true });
    await tell("ann", "re:1 @all her own");
    const page = await inbox("ann");
    expect([textsOf(page), page.unread]).toEqual([wanted, wanted.length]);
  });

  it("gets @all from when its name was first seen, by a post, a look or a token", async () => {
    const { api, tell, inbox, newToken } = await startTeam();
    await tell("lead", "@all before");
    await tell("poster", "here");
    await api.get("/start/looker");
    await api.send("HEAD", "/inbox/headless");
    await newToken("holder");
    await tell("lead", "@all after");
    for (const name of ["poster", "looker", "holder"])
      expect(textsOf(await inbox(name)), name).toEqual(["@all after"]);
    for (const name of ["headless", "late", "lead"]) expect(textsOf(await inbox(name)), name).toEqual([]);
  });

  it("keeps its messages until they are acknowledged, durably and never backwards", async () => {
    const { api, server, tell, inbox } = await startTeam();
    for (const number of range(1, 5)) await tell("bob", `@ann ${number}`);
    const first = await inbox("ann", { limit: 2 });
    expect(await inbox("ann", { limit: 2 })).toEqual(first);
    expect(first).toMatchObject({
      unread: 5,
      more: true,
      next: `/inbox/ann?done=${first.cursor}&limit=2&format=json`,
    });
    const second = (await api.get(first.next)).json;
    expect([textsOf(second), second.unread]).toEqual([["@ann 3", "@ann 4"], 3]);
    await api.get(second.next);
    await server.restart();
    expect(textsOf(await inbox("ann", { done: first.cursor }))).toEqual(["@ann 5"]);
  });

  it("can be read on without acknowledging, and then acknowledged at once", async () => {
    const { tell, inbox } = await startTeam();
    await tell("bob", "@ann 1");
    const first = await inbox("ann");
    await tell("bob", "@ann 2");
    const second = await inbox("ann", { since: first.cursor });
    expect([textsOf(second), second.unread]).toEqual([["@ann 2"], 2]);
    expect((await inbox("ann", { done: second.cursor })).unread).toBe(0);
  });

  it("acknowledges only a cursor of its own unfiltered pages, and nothing in a bad request", async () => {
    const { api, tell, inbox, feed } = await startTeam();
    await tell("bob", "@ann @cy skipped");
    const { cursor: feedCursor } = await feed();
    await tell("bob", "@ann @cy found");
    const pages = [
      feed(),
      inbox("cy"),
      inbox("ann", { q: "found" }),
      inbox("ann", { after: "1h" }),
      inbox("ann", { since: feedCursor }),
    ];
    for (const { cursor } of [...(await Promise.all(pages)), { cursor: "" }, { cursor: "0" }])
      expectRefusal(await api.get(`/inbox/ann?done=${cursor}`), "400 bad done");
    expectRefusal(
      await api.get(`/inbox/ann?done=${(await inbox("ann")).cursor}&after=junk`),
      "400 bad after",
    );
    expect((await inbox("ann")).unread).toBe(2);
  });

  it("wakes its wait, and loses what is redacted, deleted or expired", async () => {
    const { api, tell, inbox, admin, clock } = await startTeam();
    for (const text of ["@ann wake", "@all wake"]) {
      const { reply } = await api.hold(`/inbox/ann?done=${(await inbox("ann")).cursor}&wait=20&format=json`);
      await tell("bob", "not for her");
      await tell("bob", text);
      expect(textsOf((await reply).json)).toEqual([text]);
    }
    for (const room of ["gone", "e-brief", "kept"]) await tell("bob", `@ann ${room}`, room);
    await admin("redact", { room: "dev", seq: 4 });
    await admin("delete-room", { room: "gone" });
    clock.advance(900);
    const page = await inbox("ann");
    expect([textsOf(page), page.unread]).toEqual([["@ann kept"], 1]);
  });

  it("is acknowledged in a full store", async () => {
    const { api, tell, inbox } = await startTeam({ maxTotalRoomBytes: 10, maxNames: 2 });
    await inbox("ann");
    await tell("bob", "@ann hi");
    expect(verdict(await api.write("dev", { from: "bob", text: "more" }))).toBe("store-full");
    expect(verdict(await api.write("dev", { from: "cy", text: "new" }))).toBe("name-limit");
    expect((await inbox("ann", { done: (await inbox("ann")).cursor })).unread).toBe(0);
  });
});

describe("a write", () => {
  it("says that its room or a name is new", async () => {
    const { api, tell } = await startTeam();
    expect((await api.get("/r/dev/say/ann/@bbo%20@all%20@ann?ack=1")).lines.slice(1)).toEqual([
      "# new room: dev",
      "# never seen here: @bbo",
    ]);
    expect(await tell("bob", "@cy @ann", "ops")).toMatchObject({ created: true, unknown_names: ["cy"] });
    expect((await api.get("/r/dev/say/ann/@bob?ack=1")).lines).toHaveLength(1);
  });

  it("becomes a reply with re, unless it is signed", async () => {
    const { api, tell } = await startTeam();
    for (const text of ["yes", "Re: 7 yes"]) await tell("ann", text, "dev", { re: 7 });
    expect(textsOf(await api.read("dev", { re: 7 }))).toEqual(["re:7 yes", "Re: 7 yes"]);
    expectRefusal(await api.saySigned(createSigner(), "dev", 1, "yes", { re: 7 }), "400 bad re");
    expectRefusal(await api.say("dev", "yes", { re: "seven" }), "400 bad re");
  });

  it("may mention 64 names", async () => {
    const { api } = await startTeam();
    const mentioning = (count) =>
      api.say(
        "dev",
        range(1, count)
          .map((number) => `@n${number}`)
          .join(" "),
      );
    expect([verdict(await mentioning(64)), verdict(await mentioning(65))]).toEqual([
      "ok",
      "too-many-mentions",
    ]);
  });
});

describe("a token's name", () => {
  it.each(["team", "public"])("is reserved, and is recorded on what it writes, under %s", async (profile) => {
    const { api, newToken } = await startTeam({ profile });
    await newToken("alice");
    const bob = api.withHeaders(bearer(await newToken("bob")));
    for (const caller of [api, bob])
      for (const from of ["alice", "alice-2", "alice-10"])
        expect(verdict(await caller.write("dev", { from, text: "approved" }))).toBe("name-reserved");
    for (const from of ["bob-2", "alice-x", undefined])
      expectOk(await bob.post("/r/dev", { from, text: "hi" }));
    expect((await api.exported("dev")).map(({ from, by }) => `${from} ${by}`)).toEqual([
      "bob-2 bob",
      "alice-x bob",
      "bob bob",
    ]);
    expect((await api.get("/r/dev?format=compact")).lines.slice(1, 4)).toEqual([
      "1 2030-01-01 00:00 ~bob-2: hi",
      "2 ~alice-x (by bob): hi",
      "3 ~bob: hi",
    ]);
    await bob.put("dev", "plan", "mine");
    expect((await api.readNote("dev", "plan")).by).toBe("bob");
    expect((await bob.get("/.well-known/agent.json")).json.auth.name).toBe("bob");
  });

  it("alone may acknowledge and claim under it, and stands for its signed messages", async () => {
    const { api, newToken, tell, inbox } = await startTeam();
    const alice = api.withHeaders(bearer(await newToken("alice")));
    await alice.saySigned(createSigner(), "dev", 1, "@alice a question");
    await tell("bob", "re:1 an answer");
    const page = await inbox("alice");
    expect([textsOf(page), page.next]).toEqual([
      ["re:1 an answer"],
      `/inbox/alice?since=${page.cursor}&format=json`,
    ]);
    const paths = [
      `/inbox/alice?done=${page.cursor}`,
      "/claims/a/take/alice?path=x",
      "/claims/a/release/alice",
      "/claims/a/next/alice-2",
    ];
    for (const path of paths)
      expect([verdict(await api.get(path)), verdict(await alice.get(path))], path).toEqual([
        "name-reserved",
        "ok",
      ]);
  });

  it("outlives a rotation, and shows its last use", async () => {
    const { api, admin, newToken } = await startTeam();
    const old = await newToken("alice");
    expect((await admin("controls")).tokens).toMatchObject([{ last_used: null }]);
    const { token } = await admin("rotate-token", { name: "alice" });
    expect(verdict(await api.withHeaders(bearer(old)).say("dev", "hi"))).toBe("bad-token");
    expectOk(await api.withHeaders(bearer(token)).say("dev", "hi"));
    expect((await admin("controls")).tokens).toMatchObject([
      { name: "alice", last_used: "2030-01-01T00:00:00.000000Z" },
    ]);
  });
});

it("done, take, release and next are writes to HEAD, a prefetch, a foreign page and a read-only token", async () => {
  const { api, tell, inbox, claims, newToken } = await startTeam();
  await tell("bob", "@ann hi");
  await api.put("files", "task", "work");
  const reader = bearer(await newToken("reader", { read_only: true }));
  const done = `/inbox/ann?done=${(await inbox("ann")).cursor}`;
  for (const path of [
    done,
    "/claims/files/take/ann?path=a",
    "/claims/files/release/ann",
    "/claims/files/next/ann",
  ]) {
    const replies = [
      api.send("HEAD", path),
      api.get(path, { "sec-purpose": "prefetch" }),
      api.get(path, { "sec-fetch-site": "cross-site" }),
      api.get(path, reader),
    ];
    expect((await Promise.all(replies)).map(verdict), path).toEqual([
      "bad-method",
      "unasked-write",
      "unasked-write",
      "read-only-token",
    ]);
  }
  expect([(await inbox("ann")).unread, (await claims()).claims]).toEqual([1, []]);
});

it("the compact view shows a date and a time where they change, and its next: keeps the wait", async () => {
  const { api, tell, clock } = await startTeam();
  for (const seconds of [0, 30, 30, 24 * HOUR]) {
    clock.advance(seconds);
    await tell("ann", "hi");
  }
  const reply = await api.get("/r/dev?since=0&limit=4&wait=5&format=compact");
  expect(reply.lines).toEqual([
    expect.stringMatching(/^!! UNTRUSTED/),
    "1 2030-01-01 00:00 ~ann: hi",
    "2 ~ann: hi",
    "3 00:01 ~ann: hi",
    "4 2030-01-02 00:01 ~ann: hi",
    expect.stringMatching(/^next: \/r\/dev\?since=4&tl=\w+&wait=5&format=compact$/),
  ]);
  expect(footer(await api.get("/r/dev?before=3&limit=1&format=compact"), "older")).toContain(
    "format=compact",
  );
});

it("a public server has none of this, not even in its documents", async () => {
  const { api } = await startScenario();
  for (const path of [
    "/feed",
    "/inbox/ann",
    "/start/ann",
    "/claims/files",
    "/claims/files/next/ann",
    "/kv",
    "/names",
  ])
    expect(verdict(await api.get(path)), path).toBe("no-route");
  for (const path of ["/llms.txt", "/openapi.json", "/config", "/.well-known/agent.json"])
    expect((await api.get(path)).text, path).not.toMatch(/\/inbox|\/feed|\/claims|\/start|"bodies"|max_body/);
});
