import { beforeAll, expect, it } from "vitest";
import { fresh, queryOf } from "../support/api.ts";
import { expectOk, expectRefusal, footer, nextOf, seqsIn, seqsOf, textsOf } from "../support/expectations.ts";
import { useServer } from "../support/protocol-target.ts";
import { createSigner } from "../support/signer.ts";

const api = useServer();
const signer = createSigner();
const room = fresh();

beforeAll(async () => {
  for (const fields of [
    { from: "alice", text: "Deploy is 100% done" },
    { from: "bob", text: "re:1 which deploy?" },
    signer.message(room, 1, "re:1 the ΟΔΟΣΤΡΩΜΑ deploy, a&b"),
    { from: "bobby", text: 're:12 Привет "мир" C:\\tmp' },
    { from: "bob", text: "see re:1 a_b in 東京都, a&b" },
    { from: "alice", text: "re:1" },
  ]) {
    expectOk(await api.write(room, fields));
  }
});

it.each([
  [{ from: "bob" }, [2, 5]],
  [{ from: signer.did }, [3]],
  [{ from: "nobody" }, []],
  [{ signed: 1 }, [3]],
  [{ re: 1 }, [2, 3]],
  [{ re: 12 }, [4]],
  [{ q: "DEPLOY" }, [1, 2, 3]],
  [{ q: " done  deploy " }, [1]],
  [{ q: "deploy absent" }, []],
  [{ q: "пРИВЕТ" }, [4]],
  [{ q: "ΟΔΟΣ" }, [3]],
  [{ q: "東京" }, [5]],
  [{ q: "%" }, [1]],
  [{ q: "_" }, [5]],
  [{ q: '"' }, [4]],
  [{ q: "\\" }, [4]],
  [{ q: "d.ploy" }, []],
  [{ q: "done OR which" }, []],
  [{ q: "alice" }, []],
  [{ q: "seq" }, []],
  [{ q: "🚀".repeat(256) }, []],
  [{ q: "deploy", re: 1, from: "bob" }, [2]],
  [{ signed: 1, from: "bob" }, []],
  [{ q: "deploy", since: 1, before: 3 }, [2]],
])("%j selects %j, in JSON and in text", async (query, seqs) => {
  expect(seqsOf((await api.read(room, query)).messages)).toEqual(seqs);
  expect(seqsIn(expectOk(await api.get(`/r/${room}${queryOf(query)}`)))).toEqual(seqs);
});

it.each([
  ["re", "junk"],
  ["re", "-1"],
  ["signed", "maybe"],
  ["q", "x".repeat(257)],
])("refuses a bad %s", async (name, value) => {
  expectRefusal(await api.get(`/r/${room}${queryOf({ [name]: value })}`), `400 bad ${name}:`);
});

it.each([
  [{ q: "deploy", since: 0 }, 6],
  [{ q: "deploy" }, 6],
  [{ q: "absent", since: 2 }, 6],
  [{ q: "deploy", since: 0, limit: 2 }, 2],
  [{ q: "deploy", since: 0, max_bytes: 1 }, 1],
])("%j moves the cursor to %i, the newest record examined, and reports no loss", async (query, last_seq) => {
  expect(await api.read(room, query)).toMatchObject({ last_seq, lost: 0 });
  const reply = await api.get(`/r/${room}${queryOf(query)}`);
  expect(nextOf(reply)).toMatch(new RegExp(`[?&]since=${last_seq}\\b`));
  expect(footer(reply, "lost")).toBeUndefined();
});

it("keeps every filter in the next URL", async () => {
  const filter = { q: "a&b ΟΔΟΣ", from: signer.did, signed: "1", re: "1" };
  const next = new URL(nextOf(await api.get(`/r/${room}${queryOf(filter)}`)), api.url);
  expect(Object.fromEntries(next.searchParams)).toMatchObject({ ...filter, since: "6" });
});

it("keeps the filter in the URL of older matches", async () => {
  const pages = await api.pages(`/r/${room}?q=a%26b&limit=1`, "older");
  expect(pages.map(seqsIn)).toEqual([[5], [3]]);
});

it("waits through records that do not match", async () => {
  const busy = fresh();
  const { reply } = await api.hold(`/r/${busy}?since=0&q=needle&wait=10&format=json`);
  for (const text of ["hay", "more hay", "a Needle"]) await api.say(busy, text);
  const view = expectOk(await reply).json;
  expect(textsOf(view.messages)).toEqual(["a Needle"]);
  expect(view).toMatchObject({ last_seq: 3, lost: 0 });
});

it("moves the cursor past what it examined when the wait runs out", async () => {
  const view = await api.read(room, { since: 1, q: "absent", wait: 0.02 });
  expect(view).toMatchObject({ count: 0, last_seq: 6, wait_held: true });
});

it.each(["می\u200cخواهم", "👩\u200d💻", "soft\u00adhyphen"])(
  "finds %j, which the sweep has changed",
  async (word) => {
    const room = await api.roomWith(["other", `see ${word} here`]);
    expect((await api.read(room, { q: word })).messages.map(({ seq }) => seq)).toEqual([2]);
  },
);
