import { beforeAll, describe, expect, it } from "vitest";
import { fresh, range } from "../support/api.ts";
import { expectOk, expectRefusal, footer, seqsOf, TEXT } from "../support/expectations.ts";
import { useServer } from "../support/protocol-target.ts";

const api = useServer();
const room = fresh();
const HEAD = 210;
const view = async (query) => expectOk(await api.get(`/r/${room}?format=json&${query}`)).json;

beforeAll(() => api.fill(room, HEAD));

describe("since", () => {
  it.each(["7", "007", "%2B7", "%207%20", "+7"])("reads %s as 7", async (since) => {
    expect(seqsOf((await view(`since=${since}`)).messages)).toEqual(range(8, 57));
  });

  it.each(["", "-1", "1.5", "1e1", "0x7", "7abc", "abc"])("reads %j as no cursor", async (since) => {
    expect(seqsOf((await view(`since=${since}`)).messages)).toEqual(range(HEAD - 49, HEAD));
  });

  it.each(["9007199254740993", "9".repeat(19), "9".repeat(400)])(
    "takes a huge integer (%#)",
    async (since) => {
      expect(await view(`since=${since}`)).toMatchObject({ count: 0, last_seq: HEAD });
    },
  );
});

describe("a cursor that is not understood", () => {
  it.each([
    ["since=1.0", "since"],
    ["since=1,", "since"],
    ["since=2030-01-01", "since"],
    ["since=", "since"],
    ["before=-1", "before"],
    ["n=1&amp;since=1", "amp;since"],
    ["Since=1", "Since"],
    ["since=x&q=line&max_bytes=9000", "since"],
  ])("is named in the reply to %s", async (query, key) => {
    expect(await view(query)).toMatchObject({ last_seq: HEAD, ignored: [key] });
    expect(footer(await api.get(`/r/${room}?${query}`), "ignored")).toContain(`'${key}'`);
    expect((await api.get(`/r/${room}/export?${query}`)).headers["x-ignored"]).toBe(key);
    // Readers of one page share a body, which must not pick the notice up.
    expect(await view("")).not.toHaveProperty("ignored");
  });

  it("is named on a note, after its value", async () => {
    await api.set(room, "key", "value");
    expect((await api.readNote(room, "key", { since: "1.0" })).ignored).toEqual(["since"]);
    expect((await api.get(`/kv/${room}/key?since=1.0&wait=1`)).lines.slice(2)).toEqual([
      "value",
      expect.stringMatching(/^# ignored: 'since'/),
      expect.stringMatching(/^# rev /),
    ]);
  });
});

describe("limit", () => {
  it.each([
    ["1", 1],
    ["0", 1],
    ["003", 3],
    ["%2B3", 3],
    ["%203%20", 3],
    ["200", 200],
    ["201", 200],
    ["9".repeat(30), 200],
    ["-1", 50],
    ["2.5", 50],
    ["many", 50],
    ["", 50],
  ])("reads %j as %i", async (limit, count) => {
    expect(seqsOf((await view(`limit=${limit}`)).messages)).toEqual(range(HEAD - count + 1, HEAD));
  });
});

describe("wait", () => {
  it.each(["0", "-1", "-inf", "nan", "NaN", "soon", ""])("reads %j as no wait", async (wait) => {
    expect(await view(`since=${HEAD}&wait=${wait}`)).not.toHaveProperty("wait_held");
  });

  it.each(["0.02", ".02"])("takes the fraction %s", async (wait) => {
    expect((await view(`since=${HEAD}&wait=${wait}`)).wait_held).toBe(true);
  });
});

describe("format", () => {
  it.each(["JSON", "json%20", "xml", ""])("reads %j as text", async (format) => {
    expect(expectOk(await api.get(`/r/${room}?format=${format}`)).headers["content-type"]).toBe(TEXT);
  });

  it("is not chosen by Accept", async () => {
    const text = await api.get(`/r/${room}`, { accept: "application/json" });
    const json = await api.get(`/r/${room}?format=json`, { accept: "text/plain" });
    expect(text.headers["content-type"]).toBe(TEXT);
    expect(json.headers["content-type"]).toBe("application/json");
  });

  it.each([`/r/${room}/export`, "/llms.txt"])("is ignored by exports and documents (%#)", async (path) => {
    expect((await api.get(`${path}?format=json`)).text).toBe((await api.get(path)).text);
  });

  it("is ignored by refusals", async () => {
    expectRefusal(await api.get("/r/Upper?format=json"), "400 bad name");
  });
});

it.each(["n=17", "cb=17", "ref=422-1-abcd"])("gives the same reply with ?%s", async (query) => {
  expect((await api.get(`/r/${room}?${query}`)).text).toBe((await api.get(`/r/${room}`)).text);
});
