import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { parseObject } from "../../protocol/json.ts";
import { countCharacters, MAX_VALUE_CHARS, sweepSingleLine } from "../../protocol/text.ts";
import type { ImportedRecord, ImportItem } from "../../rules/operator/import.ts";
import { LIFETIME_COUNTERS } from "../../rules/rows.ts";
import { snakeCase } from "../columns.ts";
import { StartupError } from "../startup-error.ts";
import type { Store } from "../store.ts";
import type { Progress } from "../types.ts";
import { fromUtf8 } from "../utf8.ts";
import {
  filesIn,
  type NamedFile,
  namespacesIn,
  readObject,
  readSequenceState,
  readText,
  type Skip,
} from "./layout.ts";
import { readRoomFile } from "./room-file.ts";

const BATCH_ITEMS = 2000;
const BATCH_BYTES = 2 * 1024 * 1024;
/** Four bytes a character, and room for a byte-order mark and line endings. */
const MAX_NOTE_FILE_BYTES = 4 * MAX_VALUE_CHARS + 64;

export interface ImportSummary {
  rooms: number;
  records: number;
  notes: number;
  /** Records and notes that an earlier run had brought. */
  alreadyThere: number;
}

export function checkPythonDirectory(source: string): void {
  if (!["rooms", "notes", ".counters"].some((name) => existsSync(join(source, name)))) {
    throw new StartupError(
      `${source} is not a Python server's data directory: it has neither rooms/ nor notes/. Check the path.`,
    );
  }
}

/** Copies a Python server's data into a store. It only reads the source, and can be run again. */
export class Importer {
  readonly summary: ImportSummary = { rooms: 0, records: 0, notes: 0, alreadyThere: 0 };
  readonly #store: Store;
  readonly #source: string;
  readonly #skip: Skip;
  readonly #progress: Progress;
  #batch: { item: ImportItem; path: string }[] = [];
  #batchBytes = 0;
  /** The next batch is read while this one is written. */
  #writing: Promise<void> = Promise.resolve();

  constructor(store: Store, source: string, skip: Skip, progress: Progress) {
    this.#store = store;
    this.#source = source;
    this.#skip = skip;
    this.#progress = progress;
  }

  async run(): Promise<ImportSummary> {
    // Owners come before their rooms, so that an interrupted run leaves no owned room open.
    await this.#importNotes();
    await this.#importRooms();
    await this.#importFigures();
    await this.#flush();
    await this.#writing;
    return this.summary;
  }

  async #importNotes(): Promise<void> {
    let count = 0;
    for (const { name: ns, path: folder } of namespacesIn(this.#source, this.#skip)) {
      for (const { name: key, path } of filesIn(folder, ".txt", this.#skip)) {
        this.#progress("notes", ++count);
        const value = readNoteFile(path, this.#skip);
        if (value !== undefined) await this.#add({ type: "note", ns, key, value }, path, value.length);
      }
    }
  }

  async #importRooms(): Promise<void> {
    const state = readSequenceState(this.#source, this.#skip);
    // Oldest first, so that the directory keeps its order.
    const files = Array.from(filesIn(join(this.#source, "rooms"), ".jsonl", this.#skip), (file) => ({
      ...file,
      writtenAt: statSync(file.path).mtimeMs,
    })).sort((a, b) => a.writtenAt - b.writtenAt);
    for (const [index, file] of files.entries()) {
      this.#progress("rooms", index + 1, files.length);
      if (await this.#importRoom(file, state.get(file.name)?.generation ?? 0)) state.delete(file.name);
    }
    for (const [room, { floor, generation }] of state)
      await this.#add({ type: "reaped", room, generation, head: floor }, room, 0);
  }

  /** @returns whether the file had any record. */
  async #importRoom({ name: room, path }: NamedFile, generation: number): Promise<boolean> {
    const {
      room: stored,
      records: [newest],
    } = await this.#store.readRoom(room, { limit: 1 });
    // If the store has the room, this file must be where its newest record came from.
    let isContinuation = stored.head === 0;
    let records: ImportedRecord[] = [];
    let [taken, present, bytes] = [0, 0, 0];
    const addRecords = async (): Promise<void> => {
      if (records.length > 0) await this.#add({ type: "records", room, generation, records }, path, bytes);
      [taken, records, bytes] = [taken + records.length, [], 0];
    };
    for (const record of readRoomFile(path, this.#skip)) {
      if (record.seq <= stored.head) {
        present++;
        // The newest record of an ephemeral room may have expired, and then cannot be compared.
        isContinuation =
          record.seq === stored.head && stored.exists && (!newest || fromUtf8(newest.line) === record.line);
      } else if (isContinuation) {
        records.push(record);
        bytes += record.bytes;
        if (bytes >= BATCH_BYTES) await addRecords();
      }
    }
    await addRecords();

    if (!isContinuation) this.#skip(path, "this store already has other messages under that name");
    else if (taken + present === 0) this.#skip(path, "it has no records");
    else this.summary.alreadyThere += present;
    this.summary.rooms += Number(taken > 0);
    this.summary.records += taken;
    return taken + present > 0;
  }

  async #importFigures(): Promise<void> {
    const saved = readObject(join(this.#source, ".counters"), this.#skip);
    const counters = LIFETIME_COUNTERS.map((name) => [name, saved[snakeCase(name)]]).filter(([, count]) =>
      Number.isSafeInteger(count),
    );
    await this.#add({ type: "counters", counters: Object.fromEntries(counters) }, ".counters", 0);

    for (const line of readText(join(this.#source, ".snapshots"))?.split("\n") ?? []) {
      const { t, ...figures } = parseObject(line) ?? {};
      if (Number.isSafeInteger(t))
        await this.#store.addSample({ at: Number(t) * 1000, json: JSON.stringify(figures) }, 0);
    }
  }

  async #add(item: ImportItem, path: string, bytes: number): Promise<void> {
    this.#batch.push({ item, path });
    this.#batchBytes += bytes;
    if (this.#batch.length >= BATCH_ITEMS || this.#batchBytes >= BATCH_BYTES) await this.#flush();
  }

  async #flush(): Promise<void> {
    const batch = this.#batch;
    [this.#batch, this.#batchBytes] = [[], 0];
    await this.#writing;
    this.#writing = this.#store
      .write({ kind: "import", items: batch.map(({ item }) => item) })
      .then((results) => {
        for (const [index, { item, path }] of batch.entries()) {
          if (results[index] === "differs")
            this.#skip(path, "this store already has something else under that name");
          else if (item.type === "note")
            this.summary[results[index] === "added" ? "notes" : "alreadyThere"]++;
        }
      });
    // A failure is thrown by the next flush. Until then it must not count as unhandled.
    this.#writing.catch(() => {});
    // Files are read synchronously, so this yields to let the write queue start the batch.
    await nextTurn();
  }
}

function readNoteFile(path: string, skip: Skip): string | undefined {
  if (statSync(path).size > MAX_NOTE_FILE_BYTES) return void skip(path, "it is too long for a note");
  const bytes = readFileSync(path);
  // UTF-16 passes for UTF-8 with a zero after each letter.
  if (!isUtf8(bytes) || bytes.includes(0)) return void skip(path, "it is not UTF-8 text");
  const text = bytes.toString().trim();
  const value = sweepSingleLine(text);
  if (value === "" || countCharacters(value) > MAX_VALUE_CHARS)
    return void skip(path, "it is empty or too long for a note");
  if (value !== text) skip(path, "its line breaks and invisible characters are now spaces", "changed");
  return value;
}
