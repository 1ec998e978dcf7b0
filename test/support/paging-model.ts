import fc from "fast-check";
import { expect } from "vitest";
import { range } from "./api.ts";
import { expectOk } from "./expectations.ts";
import { createSigner } from "./signer.ts";

const SEED = 20_300_101;
const WORDS = [
  ...[
    "deploy",
    "Deployed",
    "text",
    "alice",
    "null",
    "100%",
    "%",
    "a_b",
    "axb",
    "_",
    ".*",
    "a+b",
    "&x=1",
    "#",
  ],
  ...['"quoted"', '"', '","', "it's", "back\\slash", "\\", '\\"', "\\n"],
  ...["Привет", "ПРИВЕТ", "ΟΔΟΣ", "οδοστρωμα", "Écrit", "東京都", "京", "🚀", "𐐀𐐁"],
];
const PREFIXES = ["", "", "", "re:1 ", "re:12 ", "re:12", "RE:1 ", "see re:1 "];
const NICKS = ["alice", "alice2", "a_ice"];
const SIGNERS = ["11", "22"].map((byte) => createSigner(byte.repeat(32)));

const word = fc.constantFrom(...WORDS);
const sometimes = (arbitrary) => fc.oneof(fc.constant(undefined), arbitrary);
const given = (query) => Object.fromEntries(Object.entries(query).filter(([, value]) => value !== undefined));

/** Writes `count` awkward records of more than `padding` bytes each, by several nicks and DIDs at once. */
export async function fillWithVariety(api, room, count, padding) {
  const parts = fc.tuple(fc.constantFrom(...PREFIXES), fc.array(word, { minLength: 1, maxLength: 6 }));
  const texts = fc
    .sample(parts, { seed: SEED, numRuns: count, unbiased: true })
    .map(([prefix, words], index) => `${prefix}${words.join(" ")} ${"-".repeat(padding)}${index}`)
    .entries();
  const authors = [
    ...range(1, 4).flatMap(() => NICKS.map((from) => (text) => ({ from, text }))),
    ...SIGNERS.map((signer) => (text, index) => signer.message(room, index + 1, text)),
  ];
  await Promise.all(
    authors.map(async (fieldsOf) => {
      for (const [index, text] of texts) {
        expectOk(await api.write(room, { ...fieldsOf(text, index), ack: "1" }, { lane: "POST" }));
      }
    }),
  );
}

export function matches({ from, text, sig }, filter) {
  const words = filter.q?.split(" ") ?? [];
  return (
    words.every((part) => text.toUpperCase().includes(part.toUpperCase())) &&
    (filter.from === undefined || from === filter.from) &&
    (filter.signed === undefined || sig !== undefined) &&
    (filter.re === undefined || text.toLowerCase().startsWith(`re:${filter.re} `))
  );
}

const inAnyCase = word.chain((text) => fc.constantFrom(text, text.toUpperCase(), text.toLowerCase()));
const rarely = (arbitrary) => sometimes(sometimes(arbitrary));
const filters = fc.record({
  q: sometimes(fc.array(inAnyCase, { minLength: 1, maxLength: 2 }).map((words) => words.join(" "))),
  from: rarely(fc.constantFrom(...NICKS, ...SIGNERS.map(({ did }) => did), "nobody")),
  signed: rarely(fc.constant(1)),
  re: rarely(fc.constantFrom(1, 12)),
});

/** Page sizes change from one request to the next. The roomy one keeps a walk short. */
const pageSizes = fc
  .array(
    fc.record({
      limit: fc.integer({ min: 1, max: 200 }),
      max_bytes: sometimes(fc.integer({ min: 1, max: 40_000 })),
    }),
    { minLength: 1, maxLength: 3 },
  )
  .map((sizes) => [...sizes, { limit: 200 }]);

/** How many records a page must hold. Only `max_bytes` leaves the server a choice. */
function dueCount(view, size, unread) {
  const most = Math.min(size.limit, unread.length);
  return size.max_bytes === undefined ? most : Math.min(most, Math.max(1, view.count));
}

async function walkForwards(read, unread, { since, before }, oldest) {
  for (let cursor = since; ; ) {
    const { view, size } = await read({ since: cursor, before });
    expect(view.messages).toEqual(unread.splice(0, dueCount(view, size, unread)));
    if (before === undefined) expect(view.lost).toBe(Math.max(0, oldest - 1 - cursor));
    if (view.count === 0) return;
    if (unread.length > 0) expect(view.last_seq).toBe(view.messages.at(-1).seq);
    cursor = view.last_seq;
  }
}

async function walkBackwards(read, unread, { before }) {
  for (let cursor = before; cursor !== null; ) {
    const { view, size } = await read({ before: cursor });
    expect(view.messages).toEqual(unread.splice(unread.length - dueCount(view, size, unread)));
    if (view.count === 0) expect(view.older ?? null).toBeNull();
    cursor = view.older === undefined ? view.first_seq : view.older;
  }
  expect(unread).toEqual([]);
}

/** Expects any way of paging through `room` to yield what a plain filter over its export yields. */
export async function expectPagingToMatchExport(api, room, numRuns) {
  const records = await api.exported(room);
  const head = records.at(-1).seq;
  const cursors = fc.record({
    since: sometimes(fc.oneof(fc.constant(0), fc.integer({ min: 0, max: head }))),
    before: sometimes(fc.integer({ min: 1, max: head + 2 })),
  });

  const property = fc.asyncProperty(filters, cursors, pageSizes, async (filter, bounds, sizes) => {
    const { since = 0, before = head + 1 } = bounds;
    const unread = records.filter(
      (record) => record.seq > since && record.seq < before && matches(record, filter),
    );
    let page = 0;
    async function read(cursor) {
      const size = sizes[page++ % sizes.length];
      return { size, view: await api.read(room, given({ ...filter, ...cursor, ...size })) };
    }
    await (bounds.since === undefined ? walkBackwards : walkForwards)(read, unread, bounds, records[0].seq);
  });
  await fc.assert(property, { seed: SEED, numRuns, unbiased: true });
}
