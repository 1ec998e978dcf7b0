import type { Json } from "../../protocol/shapes.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import { ConflictError } from "../core/errors.ts";
import { namespacePlace, notePlace, type Parameters, query } from "../core/paths.ts";
import type { BodyInfo } from "../core/team/bodies.ts";
import { listNamespaces } from "../core/team/overview.ts";
import { pause } from "../core/timers.ts";
import { parseReply } from "../core/transport.ts";
import { CONDITIONS, checkOptions, type NoteCondition } from "./conditions.ts";
import { type Connection, signerOf } from "./connection.ts";
import { acquireLease, type Lease, type LeaseOptions } from "./lease.ts";
import { type GetOptions, getNote, isAbsent, type Note, toNote, withBody } from "./note-reading.ts";
import { deleteNote, setNote } from "./writes.ts";

export interface SetOptions extends NoteCondition {
  /** The note is gone after this long. */
  ttlSeconds?: number | undefined;
  /** Sign it with the client's identity. Servers accept that for your DID note and your room's topic. */
  signed?: boolean | undefined;
  /** Kept byte for byte, and read back as the note's `value`. The value that you give is then its summary. */
  body?: string | undefined;
}

export interface NoteWritten {
  /** The one line that is stored. */
  value: string;
  rev: number | undefined;
  /** Set if a body keeps the exact text. */
  body?: BodyInfo | undefined;
  /** Set if line breaks or invisible characters became spaces, and no body keeps the original. */
  joined?: true | undefined;
}

const MAX_UPDATE_ATTEMPTS = 20;

/** `client.notes` */
export class Notes {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /**
   * The note, or `undefined` if there is none.
   * @param options with `since` and `waitSeconds`, the server holds the request while that is the note's revision.
   */
  async get(ns: string, key: string, options: GetOptions = {}): Promise<Note | undefined> {
    const { transport } = this.#connection;
    return withBody(transport, await getNote(transport, { ns, key }, options), options.signal);
  }

  /** @throws {ConflictError} if a condition does not hold. */
  async set(
    ns: string,
    key: string,
    value: string,
    { signed, ...options }: SetOptions = {},
  ): Promise<NoteWritten> {
    checkOptions(options, [...CONDITIONS, "ttlSeconds", "signed", "body"]);
    const signer = signed ? signerOf(this.#connection) : undefined;
    const write = { ...options, ns, key, value, signer, json: true };
    const { swept, answer, joined } = await setNote(this.#connection.transport, write);
    const { rev, body } = parseReply<Json<"NoteWritten">>(answer.text, notePlace(ns, key).label, "bytes");
    return { value: swept, rev, body, joined };
  }

  /**
   * Reads, changes and writes a note, and starts over if someone else wrote in between.
   *
   * @example await client.notes.update("stats", "visits", (note) => String(Number(note?.value ?? 0) + 1));
   */
  async update(
    ns: string,
    key: string,
    change: (note: Note | undefined) => string | Promise<string>,
    options: Omit<SetOptions, keyof NoteCondition | "body"> = {},
  ): Promise<NoteWritten> {
    checkOptions(options, ["ttlSeconds", "signed"]);
    for (let attempts = 1; ; attempts++) {
      const note = await this.get(ns, key);
      const condition = !note
        ? { ifAbsent: true }
        : note.rev === undefined
          ? { ifEquals: note.value }
          : { ifRev: note.rev };
      const value = await change(note);
      try {
        return await this.set(ns, key, value, { ...options, ...condition });
      } catch (error) {
        if (!(error instanceof ConflictError) || attempts === MAX_UPDATE_ATTEMPTS) throw error;
        await pause(Math.random() * Math.min(2000, 10 * 2 ** attempts));
      }
    }
  }

  /** @returns whether there was a note to delete. */
  async delete(ns: string, key: string, condition: Omit<NoteCondition, "ifAbsent"> = {}): Promise<boolean> {
    checkOptions(condition, ["ifEquals", "ifRev"]);
    return !isAbsent(await deleteNote(this.#connection.transport, { ...condition, ns, key }));
  }

  /** The listed keys of a namespace, in order. */
  async keys(ns: string, { prefix = "" }: { prefix?: string | undefined } = {}): Promise<string[]> {
    const keys: string[] = [];
    // An older server ignores the prefix and sends all keys at once, so it is applied here too.
    for await (const page of this.#pages(ns, prefix ? { prefix, limit: MAX_LIMIT } : {})) {
      for (const key of page.keys) if (key.startsWith(prefix)) keys.push(key);
    }
    return keys;
  }

  /** The namespaces that are not private, in order. */
  namespaces(): Promise<string[]> {
    return listNamespaces(this.#connection.transport);
  }

  /**
   * The listed notes of a namespace, in order of their keys.
   * @param options with `bodies: false`, each value is the note's one line, which saves a request for each body.
   */
  async *list(
    ns: string,
    { prefix = "", bodies = true }: { prefix?: string | undefined; bodies?: boolean } = {},
  ): AsyncGenerator<Note> {
    for await (const { keys, notes } of this.#pages(ns, { prefix, limit: MAX_LIMIT, values: true })) {
      for (const json of notes ?? []) {
        const listed = toNote({ ...json, ns });
        const note = bodies ? await withBody(this.#connection.transport, listed) : listed;
        if (note) yield note;
      }
      for (const key of notes ? [] : keys.filter((each) => each.startsWith(prefix))) {
        const note = await this.get(ns, key);
        if (note) yield note;
      }
    }
  }

  /**
   * Takes a lease that renews itself until it is released or lost.
   *
   * @returns `undefined` if someone else holds it, unless `wait` is set.
   * @example
   * const lease = await client.notes.lease("jobs", "leader", { ttlSeconds: 30, wait: true });
   * try { await lead(lease.token, lease.signal); } finally { await lease.release(); }
   */
  lease(ns: string, key: string, options: LeaseOptions & { wait: true }): Promise<Lease>;
  lease(ns: string, key: string, options?: LeaseOptions): Promise<Lease | undefined>;
  lease(ns: string, key: string, options: LeaseOptions = {}): Promise<Lease | undefined> {
    return acquireLease(this.#connection, { ns, key }, options);
  }

  async *#pages(ns: string, parameters: Parameters): AsyncGenerator<Json<"KeyList">> {
    const { path, label } = namespacePlace(ns);
    let after: string | undefined;
    do {
      const request = { path: path + query({ format: "json", ...parameters, after }), label };
      const page = await this.#connection.transport.readJson<Json<"KeyList">>(request, "keys");
      yield page;
      after = page.next_after ?? undefined;
    } while (after !== undefined);
  }
}
