import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Database } from "../../src/sqlite/database.ts";
import { temporaryDirectory } from "../support/server.ts";

function create(name = "test.db") {
  const path = join(temporaryDirectory(), name);
  writeFileSync(path, "");
  const db = new Database(path);
  onTestFinished(() => db.close());
  return db.exec("CREATE TABLE pairs (key TEXT PRIMARY KEY, value)");
}

const withCode = (code) => expect.objectContaining({ name: "SqliteError", code });

test("values come back as they were stored, in a file of any name", () => {
  const db = create("100% a?b#c é.db");
  const values = [null, "", "é😀", 0, -1, 2 ** 31, Number.MAX_SAFE_INTEGER, 0.5, new Uint8Array([0, 255])];
  for (const [key, value] of values.entries())
    db.prepare("INSERT INTO pairs VALUES (?, ?)").run(`k${key}`, value);
  expect(db.prepare("SELECT value FROM pairs").pluck().all()).toStrictEqual(values);
  expect(db.prepare("SELECT :a AS a, :b AS b").get({ a: 1, b: undefined, c: 3 })).toStrictEqual({
    a: 1,
    b: null,
  });
});

test("a rowid may be larger than any exact number", () => {
  const db = create();
  db.prepare("INSERT INTO pairs (rowid, key) VALUES (? << 39, 'a')").run(2 ** 23);
  expect(db.prepare("SELECT rowid >> 39 FROM pairs").pluck().get()).toBe(2 ** 23);
});

test("text with a NUL is refused, and not cut short", () => {
  const db = create();
  expect(() => db.prepare("SELECT ?").get("a\0b")).toThrow(/NUL/);
  expect(() => db.prepare("SELECT :key").get({ key: "a\0b" })).toThrow(/NUL/);
});

test("closing releases the lock and the log at once, although statements were prepared", () => {
  const db = create().exec("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL");
  const insert = db.prepare("INSERT INTO pairs VALUES ('a', 1)");
  insert.run();
  const other = new Database(db.path, { timeout: 0 });
  onTestFinished(() => other.close());
  expect(() => other.pragma("user_version")).toThrow(withCode("SQLITE_BUSY"));
  db.close();
  expect(existsSync(`${db.path}-wal`)).toBe(false);
  expect(other.prepare("SELECT value FROM pairs").pluck().get()).toBe(1);
  expect(() => insert.run()).toThrow();
});

test("every way to run a statement names damage by its code", () => {
  const db = create().exec("INSERT INTO pairs VALUES ('a', 1)");
  const pageBytes = db.pragma("page_size");
  db.close();
  writeFileSync(db.path, readFileSync(db.path).fill(0xff, pageBytes));
  const damaged = new Database(db.path);
  onTestFinished(() => damaged.close());
  const sql = "SELECT * FROM pairs";
  const select = damaged.prepare(sql);
  const ways = [() => select.run(), () => select.get(), () => select.all(), () => [...select.iterate()]];
  for (const way of [...ways, () => damaged.exec(sql)]) expect(way).toThrow(withCode("SQLITE_CORRUPT"));
});

test("a missing file is not created", () => {
  const path = join(temporaryDirectory(), "missing.db");
  expect(() => new Database(path)).toThrow(withCode("SQLITE_CANTOPEN"));
  expect(existsSync(path)).toBe(false);
});

test("a transaction that fails inside another undoes only its own changes", () => {
  const db = create();
  const add = (key) => db.prepare("INSERT INTO pairs VALUES (?, 1)").run(key);
  const addTwice = (key) => db.transaction(() => [add(key), add(key)]);
  db.transaction(() => {
    add("kept");
    expect(() => addTwice("inner")).toThrow(withCode("SQLITE_CONSTRAINT"));
  });
  expect(() => addTwice("outer")).toThrow(withCode("SQLITE_CONSTRAINT"));
  expect(db.prepare("SELECT key FROM pairs").pluck().all()).toEqual(["kept"]);
});
