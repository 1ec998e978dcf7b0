import { beforeAll, expect, it } from "vitest";
import { fresh, queryOf } from "../support/api.ts";
import { expectOk, expectRefusal } from "../support/expectations.ts";
import { useServer } from "../support/protocol-target.ts";
import { createSigner } from "../support/signer.ts";

const api = useServer();
const tag = fresh();
const OLDEST_FIRST = ["", "p-", "mb-", "mb-p-", "d-", "p-e-", "e-", "mb-e-", "a_"];
const LISTED = ["a_", "mb-e-", "e-", "d-", "mb-", ""];
const named = (prefixes) => prefixes.map((prefix) => prefix + tag);
const namesOf = ({ rooms }) => rooms.map(({ room }) => room);
const namesIn = ({ text }) => [...text.matchAll(/^\/r\/(\S+)/gm)].map(([, room]) => room);

beforeAll(async () => {
  const signer = createSigner();
  for (const room of named(["", "p-"])) await api.set("topic", room, `Погода 100% about-${tag} می\u200cروم`);
  for (const room of named(OLDEST_FIRST)) expectOk(await api.saySigned(signer, room, 1, "hi"));
});

it.each([
  [{ q: tag }, LISTED],
  [{ q: tag.toUpperCase() }, LISTED],
  [{ q: `about-${tag}` }, [""]],
  [{ q: `ПОГОДА ${tag}` }, [""]],
  [{ q: `می\u200cروم ${tag}` }, [""]],
  [{ q: `% ${tag}` }, [""]],
  [{ q: `_${tag}` }, ["a_"]],
  [{ q: `p-${tag}` }, []],
  [{ q: tag, kind: "open" }, ["a_", ""]],
  [{ q: tag, kind: "mailbox" }, ["mb-e-", "mb-"]],
  [{ q: tag, kind: "ownable" }, ["d-"]],
  [{ q: tag, kind: "ephemeral" }, ["mb-e-", "e-"]],
])("finds listed rooms by name, topic and kind: case %#", async (query, prefixes) => {
  const page = await api.rooms(query);
  expect(namesOf(page).sort()).toEqual(named(prefixes).sort());
  expect(page.next_cursor).toBeNull();
  expect(namesIn(expectOk(await api.get(`/rooms${queryOf(query)}`)))).toEqual(namesOf(page));
});

it.each([1, 2, 4])(
  "pages by %i through every match once, with no private name in a cursor",
  async (limit) => {
    const pages = [await api.rooms({ q: tag, limit })];
    while (pages.at(-1).next_cursor !== null && pages.length <= LISTED.length) {
      pages.push(await api.rooms({ q: tag, limit, cursor: pages.at(-1).next_cursor }));
    }
    expect(pages.flatMap(namesOf)).toEqual(namesOf(await api.rooms({ q: tag })));
    expect(pages).toHaveLength(Math.ceil(LISTED.length / limit));
    for (const cursor of pages.map((page) => String(page.next_cursor))) {
      expect(cursor + Buffer.from(cursor, "base64url")).not.toMatch(new RegExp(`p-(e-)?${tag}`));
    }
  },
);

it("keeps the search in the URL of the next text page", async () => {
  const pages = await api.pages(`/rooms?q=${tag}&kind=mailbox&limit=1`, "next");
  expect(pages.flatMap(namesIn).sort()).toEqual(named(["mb-e-", "mb-"]).sort());
});

it.each([
  ["kind", "private"],
  ["cursor", "!junk"],
  ["q", "x".repeat(257)],
])("refuses a bad %s", async (name, value) => {
  expectRefusal(await api.get(`/rooms${queryOf({ [name]: value })}`), `400 bad ${name}:`);
});
