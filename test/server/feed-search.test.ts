import fc from "fast-check";
import { expect, test } from "vitest";
import { runsOf, SubstringFilter } from "../../src/store/team/substring-filter.ts";
import { startTeam } from "../support/team.ts";

const SEEDED = { seed: 20300101, endOnFailure: true };
const WORDS = ["Zeppelin", "straße", 'say"so', "back\\slash", "東京都", "ΟΔΟΣ", "ab", "absent-word"];
const SPELLINGS = { straße: "STRASSE", ΟΔΟΣ: "οδος", Zeppelin: "zEPPEL" };

/** Follows a search to its end, in either direction, and returns what it found in the feed's order. */
async function searchAll(feed, query) {
  const found = [];
  for (let cursor = {}; cursor; ) {
    const page = await feed({ ...query, ...cursor });
    const ids = page.messages.map(({ room, seq }) => `${room}/${seq}`);
    if ("since" in query) found.push(...ids);
    else found.unshift(...ids);
    cursor = page.more ? { since: page.cursor } : page.older && { before: page.older };
  }
  return found;
}

test("a search finds what a plain filter finds, while the feed grows and earlier searches have indexed it", async () => {
  const { tell, feed } = await startTeam();
  const posted = [];
  const word = fc.constantFrom(...WORDS.slice(0, -1), ...Array(12).fill("filler"));
  const message = fc.record({
    room: fc.constantFrom("one", "two", "e-three"),
    from: fc.constantFrom("ann", "bob", "bob", "bob"),
    text: word,
    inBody: word,
    kilobytes: fc.constantFrom(0, 0, 0, 40, 400),
  });
  const search = fc.record({
    words: fc.subarray(WORDS, { minLength: 1, maxLength: 2 }),
    from: fc.constantFrom(undefined, undefined, "ann"),
    limit: fc.constantFrom(1, 3, 200),
    direction: fc.constantFrom({}, { since: 0 }),
  });
  let matched = 0;
  const step = async (messages, searches) => {
    for (const { room, from, text, inBody, kilobytes } of messages) {
      const body = kilobytes ? `${"padding\n".repeat(128 * kilobytes)}${inBody}\n` : undefined;
      const { seq } = (await tell(from, text, room, { body })).posted;
      posted.push({ id: `${room}/${seq}`, from, words: body ? [text, inBody] : [text] });
    }
    for (const { words, from, limit, direction } of searches) {
      const expected = posted.filter(
        (each) => words.every((one) => each.words.includes(one)) && (!from || each.from === from),
      );
      const q = words.map((one) => SPELLINGS[one] ?? one).join(" ");
      expect(await searchAll(feed, { q, limit, ...(from && { from }), ...direction })).toEqual(
        expected.map(({ id }) => id),
      );
      matched += expected.length;
    }
  };
  const some = (arbitrary, length) => fc.array(arbitrary, { minLength: length, maxLength: length });
  await fc.assert(fc.asyncProperty(some(message, 10), some(search, 5), step), { ...SEEDED, numRuns: 8 });
  expect(matched).toBeGreaterThan(20);
});

test("a search reads at most its bound, and the next one skips what cannot match", async () => {
  const { tell, feed, admin } = await startTeam();
  await tell("ann", "the oldest", "dev", { body: "a needle\nin here" });
  for (let count = 0; count < 20; count++) await tell("ann", "hay", "dev", { body: "hay\n".repeat(250_000) });
  expect(await feed({ q: "needle" })).toMatchObject({ messages: [], partial: true });
  expect(await searchAll(feed, { q: "needle" })).toEqual(["dev/1"]);
  expect(await feed({ q: "needle" })).toMatchObject({ messages: [{ seq: 1 }] });

  expect(await searchAll(feed, { q: "redacted" })).toEqual([]);
  await admin("redact", { room: "dev", seq: 5 });
  expect(await searchAll(feed, { q: "redacted" })).toEqual(["dev/5"]);
});

test("a filter never rules out a part of its text", () => {
  const text = fc.string({ unit: "grapheme", maxLength: 300 });
  fc.assert(
    fc.property(text, text, text, (before, part, after) =>
      new SubstringFilter(Buffer.from(before + part + after)).mayContain(runsOf(part)),
    ),
    SEEDED,
  );
});
