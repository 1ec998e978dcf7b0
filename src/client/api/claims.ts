import { normalizePath, overlap } from "../../protocol/team/paths.ts";
import { TechnocoreError } from "../core/errors.ts";
import {
  type Claim,
  type Claimant,
  type GivenTask,
  listClaims,
  type NextOptions,
  nextTask,
  releasePaths,
  renewClaims,
  settleTask,
  type TakeOptions,
  type TaskRef,
  takePaths,
} from "../core/team/claims.ts";
import { type Connection, type Named, ownName, requireName } from "./connection.ts";
import { exactValue, type Note } from "./note-reading.ts";
import { Notes, type NoteWritten } from "./notes.ts";

/** A task that you hold. `value` is its note's, byte for byte, and is untrusted. */
export type Task = GivenTask & Pick<Note, "summary">;

export interface ListedTask {
  key: string;
  /** The note's one line, which is untrusted. */
  summary: string;
  state: "open" | "held" | "done" | "failed";
  /** Who holds it or settled it. */
  name: string | undefined;
}

/** A file whose name cannot be claimed, such as one with a `?`, is still covered by a claim on its folder. */
function comparable(path: string): string {
  const asGiven = normalizePath(path);
  const result =
    "path" in asGiven ? asGiven : normalizePath(path.replace(/[*?{\p{Cc}\p{Zl}\p{Zp}]/gu, "\uFFFD"));
  if ("problem" in result) throw new TechnocoreError(`a path ${result.problem}.`);
  return result.path;
}

async function claimantOf(connection: Connection, ns: string, options: Named): Promise<Claimant> {
  return { ns, name: await requireName(connection, options) };
}

/** `client.claims`: who works on which paths. A path covers everything below it. */
export class Claims {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /**
   * Takes all the paths or none. Taking a path again renews it.
   *
   * @throws {PathHeldError} if another name holds one, after any wait.
   * @example await client.claims.take("files", ["src/auth"], { waitSeconds: 60 });
   */
  async take(ns: string, paths: readonly string[], options: TakeOptions & Named = {}): Promise<Claim[]> {
    return takePaths(
      this.#connection.transport,
      await claimantOf(this.#connection, ns, options),
      paths,
      options,
    );
  }

  /** Gives up your claims at and below `paths`. Without `paths`, that is all of them in the namespace. */
  async release(ns: string, paths?: readonly string[], options: Named = {}): Promise<Claim[]> {
    return releasePaths(this.#connection.transport, await claimantOf(this.#connection, ns, options), paths);
  }

  /** Gives each of your claims and tasks in the namespace its whole time again. */
  async renew(ns: string, options: Named = {}): Promise<Claim[]> {
    return renewClaims(this.#connection.transport, await claimantOf(this.#connection, ns, options));
  }

  /** Everyone's claims, or those that overlap any number of `paths`. */
  async list(ns: string, { paths }: { paths?: readonly string[] | undefined } = {}): Promise<Claim[]> {
    const { claims } = await listClaims(this.#connection.transport, ns);
    const normalized = paths?.map(comparable);
    return claims.filter((claim) => normalized?.some((path) => overlap(path, claim.path)) ?? true);
  }

  /** The claims of other names that overlap the paths. If you have no name, every claim is another's. */
  async conflicts(ns: string, paths: readonly string[], options: Named = {}): Promise<Claim[]> {
    const name = await ownName(this.#connection, options);
    return (await this.list(ns, { paths })).filter((claim) => claim.name !== name);
  }
}

/** `client.tasks`: each note of a namespace is a task, which one name at a time can hold. */
export class Tasks {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** @throws {ConflictError} if the key is in use. To make that task anew, rewrite it with `notes.set`. */
  async add(
    ns: string,
    key: string,
    text: string,
    { body }: { body?: string | undefined } = {},
  ): Promise<NoteWritten> {
    await this.#connection.transport.require("claims", "a task");
    return new Notes(this.#connection).set(ns, key, text, { body, ifAbsent: true });
  }

  /**
   * The task that you hold, or else the first free one; `undefined` if there is none.
   *
   * @example
   * for (let task; (task = await client.tasks.next("todo", { done: task })); ) await work(task.value);
   */
  async next(ns: string, options: NextOptions & Named = {}): Promise<Task | undefined> {
    const { transport } = this.#connection;
    const claimant = await claimantOf(this.#connection, ns, options);
    const { prefix, ttlSeconds, waitSeconds, signal } = options;
    let task = await nextTask(transport, claimant, options);
    while (task) {
      const exact = await exactValue(transport, { ns, ...task }, signal);
      if (exact) return { ...task, ...exact };
      task = await nextTask(transport, claimant, { prefix, ttlSeconds, waitSeconds, signal });
    }
    return undefined;
  }

  /** Marks your task as finished, and takes no other. */
  async done(ns: string, task: TaskRef, options: Named = {}): Promise<void> {
    await settleTask(this.#connection.transport, await claimantOf(this.#connection, ns, options), {
      done: task,
    });
  }

  /** Sets your task aside until its note is rewritten, and takes no other. */
  async failed(ns: string, task: TaskRef, options: Named = {}): Promise<void> {
    await settleTask(this.#connection.transport, await claimantOf(this.#connection, ns, options), {
      failed: task,
    });
  }

  /** Every task with its state, in order of their keys. */
  async list(ns: string, { prefix }: { prefix?: string | undefined } = {}): Promise<ListedTask[]> {
    const { claims, done } = await listClaims(this.#connection.transport, ns);
    const settled = new Map(done.map((each) => [each.key, each]));
    const tasks: ListedTask[] = [];
    for await (const { key, value } of new Notes(this.#connection).list(ns, { prefix, bodies: false })) {
      const ending = settled.get(key);
      const name = (ending ?? claims.find(({ path }) => overlap(path, key)))?.name;
      const state = ending ? (ending.failed ? "failed" : "done") : name ? "held" : "open";
      tasks.push({ key, summary: value, state, name });
    }
    return tasks;
  }
}
