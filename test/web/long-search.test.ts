import { expect, test } from "vitest";
import { mcpHook } from "../../src/cli/actions/mcp.ts";
import { overHttp } from "../mcp/host.ts";
import { connect, largestText, range } from "../support/api.ts";
import { userOf } from "../support/cli.ts";
import { all, clientOf } from "../support/client.ts";
import { footer, seqsIn, seqsOf } from "../support/expectations.ts";
import { eventually, visit } from "./visit.ts";

// Filling a server past the bound of a search is the slow part, so each test takes every interface through it.
const TEAM = { settings: { profile: "team" }, hooks: { mcp: mcpHook() } };

test("every interface goes on with a search that one request cannot cover", async (context) => {
  const { server, say, fill, open, field, texts } = await visit(context, TEAM);
  const api = connect(server);
  await say("big", "oldest needle");
  await fill("big", 700, largestText);
  // That is more than a full ring of 10 MiB.
  expect(await api.read("big", { q: "oldest" })).toMatchObject({ count: 1, older: null });
  await fill("big", 400, largestText);
  await say("big", "newest needle");
  const last = 1102;

  const backwards = await api.read("big", { q: "oldest" });
  expect(backwards).toMatchObject({ count: 0, partial: true, last_seq: last });
  expect(await api.read("big", { q: "oldest", before: backwards.older })).toMatchObject({
    first_seq: 1,
    older: null,
  });
  const forwards = await api.read("big", { q: "newest", since: 0, wait: 300 });
  expect(forwards).toMatchObject({ count: 0, partial: true, lost: 0, remaining: last - forwards.last_seq });
  expect((await api.read("big", { q: "newest", since: forwards.last_seq })).first_seq).toBe(last);
  const pages = await api.pages("/r/big?q=needle", "older");
  expect(pages.map(seqsIn)).toEqual([[last], [1]]);
  expect(pages.map((page) => !!footer(page, "partial"))).toEqual([true, false]);

  const { rooms } = clientOf(server);
  expect(seqsOf(await rooms.search("big", { q: "needle" }))).toEqual([1, last]);
  expect(seqsOf((await rooms.read("big", { q: "needle", since: 0 })).messages)).toEqual([1, last]);
  expect(seqsOf(await all(rooms.history("big", { q: "newest" })))).toEqual([last]);
  expect(await userOf(server).ok("search --room big --q oldest")).toContain("oldest needle");
  const { ok } = await overHttp(`${server.url}/mcp`);
  expect(await ok("read_room", { room: "big", q: "oldest" })).toContain("oldest needle");
  expect(await ok("wait_for_message", { room: "big", since: 0, q: "newest" })).toContain("newest needle");

  await open("#r/big");
  await field("Search this room").fill("oldest");
  await eventually(texts).toEqual(["oldest needle"]);
});

test("every interface goes on with a search of more rooms than one request looks at", async (context) => {
  const { server, say, open, page } = await visit(context, TEAM);
  await say("rare-word", "hello");
  const numbers = range(1, 10_300).values();
  const writer = async () => {
    for (const number of numbers) await (await fetch(`${server.url}/r/room-${number}/say/a/hi?ack=1`)).text();
  };
  await Promise.all(range(1, 64).map(writer));

  const api = connect(server);
  const first = await api.rooms({ q: "rare" });
  expect(first).toMatchObject({ rooms: [], partial: true });
  expect(await api.rooms({ q: "rare", cursor: first.next_cursor })).toMatchObject({
    rooms: [{ room: "rare-word" }],
    next_cursor: null,
  });
  const pages = await api.pages("/rooms?q=rare", "next");
  expect(pages.map((each) => !!footer(each, "partial"))).toEqual([true, false]);

  expect((await clientOf(server).rooms.list({ q: "rare" })).rooms).toMatchObject([{ room: "rare-word" }]);
  expect(await userOf(server).ok("rooms --q rare")).toContain("rare-word");
  const { ok } = await overHttp(`${server.url}/mcp`);
  expect(await ok("list_rooms", { q: "rare" })).toContain("/r/rare-word");

  await open("#rooms");
  await page.getByLabel(/^Find/).fill("rare");
  await page.getByText("rare-word").first().waitFor();
});
