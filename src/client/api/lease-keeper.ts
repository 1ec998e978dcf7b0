import { ConflictError, LeaseLostError } from "../core/errors.ts";
import { pause, timeoutSignal } from "../core/timers.ts";
import type { Transport } from "../core/transport.ts";
import type { NoteName } from "./note-reading.ts";
import { deleteNote, writeNote } from "./writes.ts";

export interface HeldNote extends NoteName {
  value: string;
  ttlSeconds: number;
}

interface Terms {
  label: string;
  ttlMs: number;
  renewalsPerTtl: number;
  onRenew: (() => void) | undefined;
}

/** How long work gets to stop. A short lease allows only a fifth of its ttl. */
export const STOP_WORK_MS = 5000;
/** Timers can be late, so work must end this long before the lease does (at most a tenth of the ttl). */
const MARGIN_MS = 1000;
/** Short, because a 429 costs nothing, and a refilled write budget goes to whoever asks first. */
const RETRY_MS = 500;
/** How often the wall clock is read. Unlike timers, it keeps running while the machine sleeps. */
const TICK_MS = 1000;
const SHORTEST_ATTEMPT_MS = 1000;
/** The timeout for releasing a lost lease. The server may be down, and the notes expire anyway. */
const RELEASE_AFTER_LOSS_MS = 2000;

export class LeaseKeeper {
  readonly #transport: Transport;
  readonly #terms: Terms;
  readonly #held = new AbortController();
  readonly signal: AbortSignal = this.#held.signal;
  /** The earliest time at which the server can drop each note. */
  readonly #endsAt = new Map<HeldNote, number>();
  #deadline: ReturnType<typeof timeoutSignal> | undefined;
  #lastFailure: unknown;
  #released: Promise<void> | undefined;

  constructor(transport: Transport, terms: Terms) {
    this.#transport = transport;
    this.#terms = terms;
  }

  keep(note: HeldNote, sentAt: number): void {
    this.#extend(note, sentAt);
    // The loop ends only by the abort that `pause` throws.
    this.#keepRenewing(note, sentAt).catch(() => {});
  }

  remainingMs(): number {
    const marginMs = Math.min(MARGIN_MS, this.#terms.ttlMs / 10);
    return Math.max(0, Math.min(...this.#endsAt.values()) - marginMs - performance.now());
  }

  /** Makes one attempt. @returns whether it succeeded. */
  async renew(note: HeldNote): Promise<boolean> {
    const sentAt = performance.now();
    // A request that hangs must leave time for another.
    const attempt = timeoutSignal(Math.max(SHORTEST_ATTEMPT_MS, this.remainingMs() / 2), this.signal);
    try {
      const sending = { repeatable: true, urgent: true, maxRetries: 0, signal: attempt.signal };
      await writeNote(this.#transport, { ...note, ifEquals: note.value, ...sending });
    } catch (error) {
      this.#lastFailure = error;
      if (error instanceof ConflictError) this.#lose("it expired, or someone else wrote or deleted the note");
      return false;
    } finally {
      attempt.clear();
    }
    this.#extend(note, sentAt);
    this.#terms.onRenew?.();
    return true;
  }

  release(): Promise<void> {
    this.#released ??= this.#deleteNotes();
    return this.#released;
  }

  async #deleteNotes(): Promise<void> {
    const wasLost = this.signal.aborted;
    this.#held.abort();
    const signal = wasLost ? AbortSignal.timeout(RELEASE_AFTER_LOSS_MS) : undefined;
    // Delete the guard (see lease.ts) first, so that whoever waits for the named note finds both free.
    for (const note of [...this.#endsAt.keys()].reverse()) {
      const write = { ...note, ifEquals: note.value, repeatable: true, urgent: true, signal };
      await deleteNote(this.#transport, write).catch((error) => {
        // On a first try or a later one, a conflict means that the note is no longer ours.
        if (!(wasLost || error instanceof ConflictError || error.cause instanceof ConflictError)) throw error;
      });
    }
  }

  async #keepRenewing(note: HeldNote, takenAt: number): Promise<void> {
    const { ttlMs, renewalsPerTtl } = this.#terms;
    const intervalMs = note.ttlSeconds * 1000 - ttlMs + ttlMs / renewalsPerTtl;
    for (let dueAt = takenAt + intervalMs; ; ) {
      await pauseByEitherClock(dueAt - performance.now(), this.signal);
      const sentAt = performance.now();
      dueAt = (await this.renew(note))
        ? sentAt + intervalMs
        : performance.now() + Math.min(RETRY_MS, ttlMs / 12);
    }
  }

  #extend(note: HeldNote, sentAt: number): void {
    this.#endsAt.set(note, Math.max(this.#endsAt.get(note) ?? 0, sentAt + note.ttlSeconds * 1000));
    this.#deadline?.clear();
    const leftMs = this.remainingMs() - Math.min(STOP_WORK_MS, this.#terms.ttlMs / 5);
    const lose = (): void => this.#lose("it could not be renewed in time");
    this.#deadline = timeoutSignal(leftMs, this.signal);
    this.#deadline.signal.addEventListener("abort", lose);
    if (leftMs <= 0) lose();
  }

  #lose(why: string): void {
    const message = `the lease ${this.#terms.label} is lost: ${why}.`;
    this.#held.abort(new LeaseLostError(message, { cause: this.#lastFailure }));
  }
}

async function pauseByEitherClock(ms: number, signal: AbortSignal): Promise<void> {
  const [steadyEnd, wallEnd] = [performance.now() + ms, Date.now() + ms];
  for (let leftMs = ms; leftMs > 0; leftMs = Math.min(steadyEnd - performance.now(), wallEnd - Date.now()))
    await pause(Math.min(leftMs, TICK_MS), signal);
  signal.throwIfAborted();
}
