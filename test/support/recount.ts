import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { expect } from "vitest";
import { Database } from "../../src/sqlite/database.ts";
import { ARCHIVED_TABLES } from "../../src/store/archive.ts";
import { openPostgresArchive } from "../../src/store/postgres/archive.ts";
import { openSqliteArchive } from "../../src/store/sqlite/archive.ts";
import { range } from "./api.ts";
import { sha256 } from "./signer.ts";

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const highest = (numbers) => numbers.reduce((most, number) => Math.max(most, number), 0);

async function contentsOf(archive) {
  try {
    const contents = { totals: (await archive.identity()).totals };
    for (const [table, columns] of Object.entries(ARCHIVED_TABLES)) {
      contents[table] = [];
      for await (const rows of archive.read(table)) {
        for (const row of rows)
          contents[table].push(Object.fromEntries(columns.map((column, index) => [column, row[index]])));
      }
    }
    return contents;
  } finally {
    await archive.close();
  }
}

/** Every row of a store that no server is using. It reads a copy of a directory, so that a crash stays unrecovered. */
export async function readStore({ root, databaseUrl }) {
  if (databaseUrl) return contentsOf(await openPostgresArchive(databaseUrl, pino({ level: "silent" })));
  const copy = mkdtempSync(join(tmpdir(), "technocore-"));
  try {
    cpSync(root, copy, { recursive: true });
    const contents = await contentsOf(openSqliteArchive(copy));
    const db = new Database(join(copy, "technocore.db"));
    const verdict = db.pragma("integrity_check");
    db.close();
    expect(verdict).toBe("ok");
    return contents;
  } finally {
    rmSync(copy, { recursive: true });
  }
}

/** What a record or note must say of a stored body. */
function describeBody(json) {
  const text = JSON.parse(json);
  return text === null ? undefined : { bytes: Buffer.byteLength(text), sha256: sha256(text) };
}

/** No body, place in the feed or inbox entry is missing, or is left over from something that has gone. */
function expectTeamRowsSound({ totals, rooms, records, notes, note_bodies, inbox_entries, names, claims }) {
  expect(totals).toMatchObject({ names: names.length, claims: claims.length });
  expect(totals.lastRev).toBeGreaterThanOrEqual(highest(claims.map(({ rev }) => rev)));
  expect(records.map(({ body }) => describeBody(body))).toEqual(
    records.map(({ line }) => JSON.parse(line).body),
  );
  expect(new Map(note_bodies.map(({ key, rev, json }) => [key, { rev, ...describeBody(json) }]))).toEqual(
    new Map(
      notes
        .filter(({ body_sha256 }) => body_sha256)
        .map(({ key, rev, body_bytes, body_sha256 }) => [
          key,
          { rev, bytes: body_bytes, sha256: body_sha256 },
        ]),
    ),
  );

  const fed = new Set(
    rooms.filter(({ key, position }) => position !== null && key !== "events").map(({ id }) => id),
  );
  const placed = records.filter(({ position }) => position !== null);
  expect(placed.filter(({ room_id }) => !fed.has(room_id))).toEqual([]);
  if (!totals.needsBackfill)
    expect(placed.length).toBe(records.filter(({ room_id }) => fed.has(room_id)).length);
  const lineAt = new Map(placed.map(({ position, line }) => [position, line]));
  expect(lineAt.size, "two records share a position").toBe(placed.length);
  expect(totals.feedHead).toBeGreaterThanOrEqual(highest([...lineAt.keys()]));
  const isDeliverable = ({ position }) => lineAt.has(position) && !JSON.parse(lineAt.get(position)).redacted;
  expect(inbox_entries.filter((entry) => !isDeliverable(entry))).toEqual([]);
}

/** Counts again all that the store keeps a running count of. Returns its rows. */
export async function expectCountersTrue(store) {
  const contents = await readStore(store);
  const { totals, rooms, records, notes, namespaces, nonces, reaped_rooms, write_ids } = contents;
  const recordsOf = new Map(rooms.map(({ id }) => [id, []]));
  expect(records.filter(({ room_id }) => !recordsOf.has(room_id))).toEqual([]);
  for (const record of records) recordsOf.get(record.room_id).push(record);
  for (const { id, key, head, oldest_seq, bytes } of rooms) {
    const own = recordsOf.get(id).sort((a, b) => a.seq - b.seq);
    expect(
      own.map(({ line }) => JSON.parse(line).seq),
      key,
    ).toEqual(range(oldest_seq, head));
    expect(sum(own.map(({ line, body }) => Buffer.byteLength(`${line}\n${body ?? ""}`))), key).toBe(bytes);
  }

  const ofClass = (marker) => rooms.filter(({ key }) => new RegExp(`^((p|mb|d|e)-)*${marker}-`).test(key));
  const hidden = new Set(ofClass("p"));
  const listed = rooms.filter((room) => !hidden.has(room));
  expect(totals).toMatchObject({
    rooms: rooms.length,
    listedRooms: listed.length,
    openRooms: rooms.length - ofClass("(p|mb|d|e)").length,
    mailboxRooms: ofClass("mb").length,
    ownableRooms: ofClass("d").length,
    ephemeralRooms: ofClass("e").length,
    roomBytes: sum(rooms.map(({ bytes }) => bytes)),
    listedRoomBytes: sum(listed.map(({ bytes }) => bytes)),
    remembered: nonces.length + reaped_rooms.length,
    writeIds: write_ids.length,
  });

  const counted = notes.filter(({ key }) => !key.startsWith("room-nonce"));
  const perNamespace = {};
  for (const [ns] of counted.map(({ key }) => key.split(/[!/]/)))
    perNamespace[ns] = (perNamespace[ns] ?? 0) + 1;
  expect(Object.fromEntries(namespaces.map((row) => [row.key, row.notes]))).toEqual(perNamespace);
  expect(totals).toMatchObject({
    notes: counted.length,
    noteBytes: sum(counted.map(({ value, body_bytes }) => Buffer.byteLength(value) + body_bytes)),
  });
  expect(totals.lastRev).toBeGreaterThanOrEqual(highest(notes.map(({ rev }) => rev)));
  expect(totals.lastPosition).toBeGreaterThanOrEqual(highest(rooms.map(({ position }) => position)));
  expectTeamRowsSound(contents);
  return contents;
}
