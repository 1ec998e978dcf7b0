import { monitorEventLoopDelay } from "node:perf_hooks";
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { REFUSALS, type RefusalCode } from "../../rules/refusals.ts";
import type { Store } from "../../store/store.ts";
import type { Waiters } from "../load/waiters.ts";
import type { Settings } from "../settings/settings.ts";

export const PROMETHEUS = "text/plain; version=0.0.4; charset=utf-8";

const SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5];
const LOOP_SAMPLE_MS = 20;

/** What `/metrics` reports. Every label comes from one of our own tables, never from a caller. */
export class Metrics {
  readonly #registry = new Registry();
  readonly #loopDelay = monitorEventLoopDelay({ resolution: LOOP_SAMPLE_MS });
  // A labelled counter hashes its labels on every use, so requests are counted in a map until a scrape.
  readonly #uncounted = new Map<string, number>();
  readonly #requests = new Counter(
    this.#named("requests_total", "Requests that reached a route.", ["route"]),
  );
  readonly #refusals = new Counter(this.#named("refusals_total", "Refusals, by X-Error-Code.", ["code"]));
  readonly #latency = {
    read: this.#histogram("read_seconds", "Time to answer a read that did not wait."),
    write: this.#histogram("write_seconds", "Time to answer a write, with its sync."),
  };
  readonly #commitSeconds = this.#histogram("commit_seconds", "Time to decide and sync one batch.");
  readonly #batchWrites = this.#histogram(
    "batch_writes",
    "Writes in one batch.",
    [1, 2, 4, 8, 16, 32, 64, 128, 256],
  );
  readonly #waiters = new Gauge(this.#named("waiters", "Waits and streams that are open."));
  readonly #used = new Gauge(this.#named("cap_used", "How much of each cap is in use.", ["cap"]));
  readonly #limit = new Gauge(this.#named("cap_limit", "The size of each cap.", ["cap"]));
  readonly #loop = new Gauge(
    this.#named("event_loop_delay_seconds", "Event-loop delay since the last scrape.", ["stat"]),
  );
  readonly #memory = new Gauge(this.#named("resident_memory_bytes", "Resident memory of the process."));

  constructor() {
    // Prometheus sees no rise in a series that first appears at 1, so an alert would miss a first failure.
    for (const code of Object.keys(REFUSALS)) this.#refusals.inc({ code }, 0);
  }

  start(): void {
    this.#loopDelay.enable();
  }

  stop(): void {
    this.#loopDelay.disable();
  }

  countRequest(route: string): void {
    this.#uncounted.set(route, (this.#uncounted.get(route) ?? 0) + 1);
  }

  countRefusal(code: RefusalCode): void {
    this.#refusals.inc({ code });
  }

  timeRequest(budget: "read" | "write", ms: number): void {
    this.#latency[budget].observe(ms / 1000);
  }

  timeBatch(writes: number, ms: number): void {
    this.#batchWrites.observe(writes);
    this.#commitSeconds.observe(ms / 1000);
  }

  async render(store: Store, settings: Settings, waiters: Waiters): Promise<string> {
    const totals = await store.queries.totals();
    for (const [route, count] of this.#uncounted) this.#requests.inc({ route }, count);
    this.#uncounted.clear();
    const caps = {
      rooms: [totals.rooms, settings.maxRooms],
      room_bytes: [totals.roomBytes, settings.maxTotalRoomBytes],
      notes: [totals.notes, settings.maxNotesTotal],
      notes_per_namespace: [await store.queries.fullestNamespace(), settings.maxNotesPerNs],
      note_bytes: [totals.noteBytes, settings.maxTotalNoteBytes],
      nonces: [totals.remembered, settings.maxNonces],
      write_ids: [totals.writeIds, settings.maxNonces],
      names: [totals.names, settings.maxNames],
      claims: [totals.claims, settings.maxClaims],
      waiters: [waiters.count, settings.maxWaitersTotal],
    };
    for (const [cap, [used = 0, limit = 0]] of Object.entries(caps)) {
      this.#used.set({ cap }, used);
      this.#limit.set({ cap }, limit);
    }
    // The monitor reports the time between its samples, so the sampling interval is subtracted.
    const beyondInterval = (nanoseconds: number): number =>
      Math.max(0, nanoseconds / 1e9 - LOOP_SAMPLE_MS / 1000);
    this.#loop.set({ stat: "p99" }, beyondInterval(this.#loopDelay.percentile(99)));
    this.#loop.set({ stat: "max" }, beyondInterval(this.#loopDelay.max));
    this.#loopDelay.reset();
    this.#waiters.set(waiters.count);
    this.#memory.set(process.memoryUsage.rss());
    return this.#registry.metrics();
  }

  #named(name: string, help: string, labelNames: string[] = []) {
    return { name: `technocore_${name}`, help, labelNames, registers: [this.#registry] };
  }

  #histogram(name: string, help: string, buckets = SECONDS): Histogram {
    return new Histogram({ ...this.#named(name, help), buckets });
  }
}
