import { expect } from "vitest";
import { queryOf } from "../../support/api.ts";
import { matches } from "../../support/paging-model.ts";
import { sha256, verifies } from "../../support/signer.ts";
import {
  classesOf,
  describeBody,
  given,
  isListed,
  NICKS,
  NOTES,
  OWNERSHIP_NOTES,
  ROOMS,
  SIGNERS,
  sizeOf,
  timestamp,
} from "./terms.ts";

const KINDS = { mailbox: "mb", ownable: "d", ephemeral: "e" };

export const someFilter = ({ pick }) =>
  pick([
    { q: pick(["T1", "ÉÉ t2", "closed THE", "created", "redacted", "ann"]) },
    { from: pick([...NICKS, "server", SIGNERS[0].did]) },
    { signed: 1 },
    { re: pick([1, 12]) },
    { from: "ann", q: "t0" },
  ]);

/** Holds the JSON view of a room to the model. */
function expectView(model, name, { since, before, limit, max_bytes, ...filter }, reply) {
  const { records, head, generation, isLive } = model.room(name);
  const view = reply.json;
  const wanted = records.filter(
    (record) => record.seq > (since ?? 0) && record.seq < (before ?? Infinity) && matches(record, filter),
  );
  const most = Math.min(limit, wanted.length);
  const count = max_bytes ? Math.min(most, Math.max(1, view.count)) : most;
  const messages = since === undefined ? wanted.slice(wanted.length - count) : wanted.slice(0, count);
  const expected = {
    generation,
    head_seq: head,
    oldest_seq: records[0]?.seq ?? null,
    expires: isLive ? timestamp(model.roomGoesAt(name)) : null,
  };
  if (since === undefined && before !== undefined && count < wanted.length) expected.older = messages[0].seq;
  if (before === undefined) {
    expected.lost = since === undefined ? 0 : Math.max(0, (records[0]?.seq ?? head + 1) - 1 - since);
    const isCut = count < wanted.length;
    // A search that has filled its page need not look further.
    const stoppedEarly = count === limit && view.last_seq === messages.at(-1).seq;
    expected.last_seq =
      isCut || stoppedEarly ? messages.at(-1).seq : since === undefined && !isLive ? 0 : head;
    expected.remaining = records.filter(({ seq }) => seq > expected.last_seq).length;
  }
  const request = JSON.stringify([name, { since, before, limit, max_bytes, ...filter }]);
  expect(view.messages, request).toEqual(messages);
  expect(view, request).toMatchObject(expected);
  if (max_bytes && count > 1) expect(Buffer.byteLength(reply.text), request).toBeLessThanOrEqual(max_bytes);
}

export function expectNote(model, [ns, key], reply) {
  const note = model.notes.get(ns, key);
  const { value, rev, did, by, body, expires } = reply.status === 404 ? {} : reply.json;
  expect({ value, rev, did }, `${ns}/${key}`).toEqual({ value: note?.value, rev: note?.rev, did: note?.did });
  if (!note) return;
  expect({ by, body }, `${ns}/${key}`).toEqual({ by: note.by, body: describeBody(note.body) });
  const [earliest, latest] = model.notes.goesBetween(note);
  const goesAt = expires === null ? Infinity : Date.parse(expires);
  expect(expires, `${ns}/${key}`).toBe(timestamp(Math.min(latest, Math.max(earliest, goesAt))));
}

export function readMoves(session) {
  const { model, api, random } = session;
  const { pick, upTo, maybe } = random;
  const cursor = (name) => maybe(Math.max(0, model.room(name).head + 2 - upTo(pick([5, 80]))));
  const ask = (path, query) =>
    session.asAnyone(false, (caller) => caller.get(path + queryOf(given({ ...query, format: "json" }))));

  async function readRoom(name, filter) {
    const query = {
      since: cursor(name),
      before: pick([undefined, undefined, cursor(name) || undefined]),
      limit: pick([1, 3, 50, 200]),
      max_bytes: pick([undefined, undefined, undefined, 1, 2000]),
      ...filter,
    };
    const reply = await ask(`/r/${name}`, query);
    if (reply) expectView(model, name, query, reply);
  }

  async function readNote(note) {
    const reply = await ask(`/kv/${note.join("/")}`);
    if (reply) expectNote(model, note, reply);
  }

  async function exportRoom(name, since) {
    const reply = await api.get(`/r/${name}/export${queryOf(given({ since }))}`);
    expect(reply.lines.map((line) => JSON.parse(line))).toEqual(
      model.room(name).records.filter(({ seq }) => seq > (since ?? 0)),
    );
  }

  async function listKeys({ prefix = "", after = "", limit = 50 }) {
    const keys = model.notes
      .keys("plain")
      .filter((key) => isListed(key) && key.startsWith(prefix) && key > after)
      .sort();
    const page = await api.json("/kv/plain", given({ prefix, after: after || undefined, limit, values: 1 }));
    expect(page.notes.map(({ key, value, rev }) => [key, value, rev])).toEqual(
      keys
        .slice(0, limit)
        .map((key) => [key, model.notes.get("plain", key).value, model.notes.get("plain", key).rev]),
    );
    expect(page.next_after ?? null).toBe(keys.length > limit ? keys[limit - 1] : null);
  }

  async function listRooms({ q, kind, limit }) {
    const isOfKind = (room) =>
      !kind || (kind === "open" ? classesOf(room).length === 0 : classesOf(room).includes(KINDS[kind]));
    const expected = model
      .liveRooms()
      .filter((room) => isListed(room) && isOfKind(room))
      .reverse()
      .map((room) => ({
        room,
        last_seq: model.room(room).head,
        bytes: sizeOf(model.room(room).records),
        topic: model.notes.get("topic", room)?.value ?? null,
      }))
      .filter(({ room, topic }) => `${room} ${topic ?? ""}`.includes(q ?? ""));
    const listed = [];
    for (let next; next !== null; ) {
      const page = await api.rooms(given({ q, kind, limit, cursor: next }));
      listed.push(...page.rooms);
      next = page.next_cursor ?? null;
    }
    expect(listed).toMatchObject(expected);
  }

  return {
    read: () => readRoom(pick(ROOMS)),
    search: () => readRoom(pick(ROOMS), someFilter(random)),
    readNote: () => readNote(pick([...NOTES, ...OWNERSHIP_NOTES])),
    async readRecord(name = pick(ROOMS)) {
      const { records, head, generation } = model.room(name);
      const seq = cursor(name) || 1;
      const record = records.find((each) => each.seq === seq);
      const missing = record ? undefined : seq > head ? "no-record" : "record-gone";
      const [one, receipt] = [
        await api.get(`/r/${name}/${seq}?format=json`),
        await api.get(`/r/${name}/${seq}/receipt`),
      ];
      if (session.agree(one, missing)) expect(one.json.messages).toEqual([record]);
      if (!session.agree(receipt, record?.redacted ? "record-gone" : missing)) return;
      const payload = [
        "technocore:receipt:v1",
        name,
        generation,
        seq,
        record.ts,
        record.from,
        sha256(record.text),
      ].join("|");
      expect(verifies(receipt.json.server, payload, receipt.json.sig)).toBe(true);
    },
    export: (name = pick(ROOMS)) => exportRoom(name, cursor(name)),
    listKeys: () =>
      listKeys({ prefix: pick(["", "", "a", "p"]), after: maybe(pick([..."abe"])), limit: 1 + upTo(5) }),
    listRooms: () =>
      listRooms({
        q: maybe(pick(["o", "v1", "hid"])),
        kind: maybe(pick(["open", ...Object.keys(KINDS)])),
        limit: 1 + upTo(3),
      }),
    async compareAll() {
      for (const name of ROOMS) await exportRoom(name);
      for (const note of [...NOTES, ...OWNERSHIP_NOTES]) await readNote(note);
      expect(await api.keys("plain")).toEqual(model.notes.keys("plain").filter(isListed).sort());
      await listRooms({});
      const stats = await api.get("/stats", { "x-stats-token": model.settings.statsToken });
      expect(stats.json).toMatchObject({
        counters: model.counters,
        rooms: { total: model.liveRooms().length },
        notes: { total: model.notes.all().length },
        bytes: { rooms: model.roomBytes(), notes: model.notes.bytes() },
      });
      const { tokens, bans, rooms } = (await session.admin("controls")).json;
      expect(new Set(tokens.map(({ name }) => name))).toEqual(
        new Set(["observer", ...model.operator.tokens.keys()]),
      );
      expect(new Set(bans.map(({ target }) => target))).toEqual(model.operator.bans);
      expect(new Map(rooms.map(({ room, ...policy }) => [room, policy]))).toEqual(model.operator.policies);
    },
  };
}
