import { MAX_LIMIT } from "../protocol/wire.ts";
import type { Command, Outcome, ResultOf } from "../rules/commands.ts";
import { type LifetimeContext, liveNote, noteGoesAt, ROOM_NOTES } from "../rules/notes/lifecycle.ts";
import { type Timeline, timelineOf } from "../rules/operator/restore.ts";
import { type Refusal, refuse } from "../rules/refusals.ts";
import type { Selection } from "../rules/rooms/range.ts";
import { noteId, type Totals } from "../rules/rows.ts";
import { clockJumpDetector } from "./clock-jumps.ts";
import type { Commit, Engine, Failure, Job, JobReport, Moment, Queries } from "./engine.ts";
import { DirectoryReader } from "./read/directory-reader.ts";
import { RoomReader } from "./read/room-reader.ts";
import { StartupError } from "./startup-error.ts";
import { FeedIndex } from "./team/feed-index.ts";
import { TeamReader } from "./team/reader.ts";
import type {
  Changed,
  Controls,
  DirectoryPage,
  DirectorySelection,
  KeySelection,
  ReadNote,
  RoomPage,
  RoomScan,
  Sample,
  SharedBudgets,
  StoreOptions,
} from "./types.ts";
import { WriteQueue } from "./write-queue.ts";

const NO_ROWS = { get: (): undefined => undefined };

/**
 * What the server reads and writes through, on either engine. It batches writes and updates its caches from
 * the engine's commits. Nothing can be read, and no listener is told, before it is synced.
 */
export class Store {
  /** The reads that need no cache, straight from the engine. */
  readonly queries: Pick<
    Queries,
    "totals" | "fullestNamespace" | "audit" | "samples" | "serverSeed" | "directory"
  >;
  readonly team: TeamReader;
  readonly nextSlice: StoreOptions["nextSlice"];
  readonly sharedBudgets: SharedBudgets | undefined;
  readonly #engine: Engine;
  readonly #options: StoreOptions;
  readonly #rooms: RoomReader;
  readonly #directory: DirectoryReader;
  readonly #queue = new WriteQueue((commands) => this.#commit(commands));
  #feedIndex: { version: string; index: FeedIndex } | undefined;
  readonly #listeners: ((changed: Changed) => void)[] = [];
  /**
   * What expiry times depend on, without any rows. That is enough for all notes but a room's owner, allow-list and
   * topic.
   */
  readonly #context: LifetimeContext & { timeline: Timeline };
  readonly #moment: () => Moment;
  #controls: Controls;
  #lastFailure: string | undefined;
  #closing: Promise<void> | undefined;

  static async over(engine: Engine, options: StoreOptions): Promise<Store> {
    try {
      const totals = await engine.totals();
      const timeline = timelineOf(totals, await engine.serverSeed());
      return new Store(engine, options, await engine.controls(), totals, timeline);
    } catch (error) {
      await engine.close();
      throw error;
    }
  }

  private constructor(
    engine: Engine,
    options: StoreOptions,
    controls: Controls,
    { graceFrom }: Totals,
    timeline: Timeline,
  ) {
    const policies: LifetimeContext["policies"] = { get: (room) => this.#controls.policies.get(room) };
    this.sharedBudgets = engine.sharedBudgets;
    this.queries = engine;
    this.nextSlice = options.nextSlice;
    this.team = new TeamReader(engine, options);
    this.#engine = engine;
    this.#options = options;
    this.#controls = controls;
    this.#moment = clockJumpDetector(options);
    this.#directory = new DirectoryReader(engine, options);
    this.#context = {
      notes: NO_ROWS,
      rooms: NO_ROWS,
      reapedRooms: NO_ROWS,
      policies,
      limits: options.limits,
      totals: { graceFrom },
      timeline,
    };
    this.#rooms = new RoomReader(engine, options, this.#context);
    engine.listener = {
      tell: (commit) => this.#follow(commit),
      isCached: (room) => this.#rooms.isCached(room),
    };
    engine.onReadFailure = (failure) => this.#logFailure(failure, "read");
  }

  get controls(): Controls {
    return this.#controls;
  }

  get timeline(): Timeline {
    return this.#context.timeline;
  }

  /**
   * If other servers share the store, resolves once reads, `controls` and listeners reflect every write that
   * any of them acknowledged before this call.
   */
  catchUp(): Promise<void> | undefined {
    return this.#engine.catchUp?.();
  }

  /** Rejects with a refusal if a balancer should send its requests to another server. */
  async checkReady(): Promise<void> {
    await this.catchUp();
    if (this.#engine.isWritable === false)
      throw refuse("storage-failed", { cause: "its last write failed", retryAfter: 2 });
  }

  /** Resolves once the write is synced, or rejects with a `Refusal`. A full queue still takes one write of each `client`. */
  write<C extends Command>(command: C, client?: string): Promise<ResultOf<C>> {
    return this.#queue.write(command, client);
  }

  readRoom(name: string, selection: Selection): Promise<RoomPage> {
    return this.#rooms.read(name, selection);
  }

  scanRoom(name: string): Promise<RoomScan> {
    return this.#rooms.scan(name);
  }

  /** Rooms that are not private, latest write first. */
  async listRooms(selection: DirectorySelection): Promise<DirectoryPage> {
    const page = await this.#directory.list(selection);
    for (const { name, head } of page.rooms) this.#rooms.dropStaleTail(name, head);
    return page;
  }

  /** An erasure or a restore changes old records, so each starts a new index. */
  async feedIndex(): Promise<FeedIndex> {
    const version = `${(await this.queries.totals()).erasures} ${this.timeline.id}`;
    if (this.#feedIndex?.version !== version) this.#feedIndex = { version, index: new FeedIndex(this.team) };
    return this.#feedIndex.index;
  }

  /** One index lookup is quick enough to need no cache. */
  async readNote(ns: string, key: string): Promise<ReadNote | undefined> {
    const note = liveNote(await this.#engine.row("notes", noteId(ns, key)), this.#options.clock());
    if (!note) return undefined;
    const context = ROOM_NOTES.includes(ns) ? await this.#contextFor(key) : this.#context;
    return { note, goesAt: noteGoesAt(context, ns, key, note) };
  }

  /** Keys that are not private, in ascending order. */
  async listKeys(ns: string, { prefix, after, limit }: KeySelection): Promise<string[]> {
    // A page this long is one step of a full listing, so it lets other requests run first.
    if (limit > MAX_LIMIT + 1) await this.nextSlice();
    // A space sorts below every character of a name, and a tilde above.
    const first = `${ns}/${after >= prefix ? `${after} ` : prefix}`;
    return this.#engine.noteIds({
      first,
      end: `${ns}/${prefix}~`,
      skip: ns.length + 1,
      count: limit,
      now: this.#options.clock(),
    });
  }

  async addSample(sample: Sample, keepSince: number): Promise<void> {
    if (!this.#closing) await this.#queue.between(() => this.#run({ kind: "sample", sample, keepSince }));
  }

  /** Saves the settings that the store was opened with, as those of its latest start. */
  async rememberSettings(): Promise<void> {
    const { failure } = await this.#queue.between(() => this.#run({ kind: "start", ...this.#moment() }));
    if (failure) {
      throw new StartupError(
        `cannot save the changed settings in the store (${failure.code ?? "see the log"}). Check its free space and permissions.`,
      );
    }
  }

  /** Expires and trims, in slices between writes, until nothing is due. */
  async upkeep(): Promise<void> {
    const { logger } = this.#options;
    let forgotten = 0;
    for (let busy = true; busy && !this.#closing; ) {
      const { upkeep } = await this.#queue.between(() => this.#run({ kind: "upkeep", ...this.#moment() }));
      busy = upkeep?.busy ?? false;
      forgotten += upkeep?.forgottenEarly ?? 0;
      if (busy) logger.debug("upkeep slice");
    }
    if (forgotten > 0) {
      logger.warn(
        { forgotten },
        "CHAT_MAX_NONCES is reached: the oldest nonces were dropped and could be replayed",
      );
    }
  }

  /** Listeners hear of a write before its caller is answered. */
  onCommit(listener: (changed: Changed) => void): void {
    this.#listeners.push(listener);
  }

  close(): Promise<void> {
    this.#closing ??= this.#queue.close().then(() => this.#engine.close());
    return this.#closing;
  }

  async #contextFor(room: string): Promise<LifetimeContext> {
    const ids = ROOM_NOTES.map((ns) => noteId(ns, room));
    const [live, reaped, notes] = await Promise.all([
      this.#engine.row("rooms", room),
      this.#engine.row("reapedRooms", room),
      Promise.all(ids.map((id) => this.#engine.row("notes", id))),
    ]);
    return {
      ...this.#context,
      rooms: { get: () => live },
      reapedRooms: { get: () => reaped },
      notes: { get: (id) => notes[ids.indexOf(id)] },
    };
  }

  async #commit(commands: Command[]): Promise<Outcome[]> {
    const { logger, onBatch } = this.#options;
    const startedAt = performance.now();
    const { outcomes = [], failure } = await this.#run({ kind: "batch", ...this.#moment(), commands });
    if (!failure) {
      onBatch?.(commands.length, performance.now() - startedAt);
      logger.debug({ writes: commands.length }, "batch committed");
      return outcomes;
    }
    if (failure.blame !== "job" || commands.length === 1)
      return commands.map(() => ({ refusal: refusalFor(failure).data }));
    // One bad command must not fail the whole batch, so each is tried again in a transaction of its own.
    for (const command of commands) outcomes.push(...(await this.#commit([command])));
    return outcomes;
  }

  async #run(job: Job): Promise<JobReport> {
    const report = await this.#engine.run(job);
    if (report.failure) this.#logFailure(report.failure, job.kind);
    else if (job.kind === "batch") this.#lastFailure = undefined;
    return report;
  }

  /** A full disk or a dead database fails every job alike. Saying so once keeps the log readable. */
  #logFailure(failure: Failure, job: string): void {
    if (failure.detail !== this.#lastFailure)
      this.#options.logger.error({ ...failure, job }, "storage failed");
    this.#lastFailure = failure.detail;
  }

  #learnGrace({ graceFrom }: Totals): void {
    if (graceFrom !== this.#context.totals.graceFrom && this.#options.limits.idleSeconds > 0) {
      this.#options.logger.warn(
        "retention was shortened, the server was stopped or the clock jumped, so every idle time starts again",
      );
    }
    this.#context.totals = { graceFrom };
  }

  async #follow({ rooms, notes, team, everything }: Commit): Promise<void> {
    if (everything) {
      try {
        this.#controls = await this.#engine.controls();
        const totals = await this.#engine.totals();
        this.#learnGrace(totals);
        this.#context.timeline = timelineOf(totals, await this.#engine.serverSeed());
      } finally {
        this.#rooms.forget();
        this.#directory.forget();
      }
    }
    for (const change of rooms) this.#rooms.follow(change);
    const changed = everything ? "all" : { rooms: rooms.map(({ name }) => name), notes, team };
    for (const listener of this.#listeners) listener(changed);
  }
}

function refusalFor({ blame, code }: Failure): Refusal {
  if (blame === "in-doubt") return refuse("write-in-doubt");
  return code ? refuse("storage-failed", { cause: code, retryAfter: 2 }) : refuse("internal-error");
}
