import { hash, randomBytes } from "node:crypto";
import { parseObject } from "../../protocol/json.ts";
import { sweepSingleLine } from "../../protocol/text.ts";
import { ConflictError, WriteMayHaveLandedError } from "../core/errors.ts";
import { notePlace } from "../core/paths.ts";
import { fullWait, restAfterEmpty } from "../core/polling.ts";
import { pause, timeoutSignal } from "../core/timers.ts";
import type { Transport } from "../core/transport.ts";
import { checkOptions } from "./conditions.ts";
import { ANONYMOUS, type Connection, ownName } from "./connection.ts";
import { type HeldNote, LeaseKeeper } from "./lease-keeper.ts";
import { getNote, type Note, type NoteName } from "./note-reading.ts";
import { writeNote } from "./writes.ts";

// A lease is two notes. The named one says who holds it, and anyone may delete or overwrite it to end
// the lease. The other, its guard, says that a holder may still be working, until it releases.
// A new holder needs both, so it cannot start while the old one is still stopping.

export interface LeaseOptions {
  /** How long the lease lasts after its holder dies. 60 by default. */
  ttlSeconds?: number | undefined;
  /** Shown in the note. By default your name and the process id. */
  holder?: string | undefined;
  /** Wait until it is free, rather than give up. */
  wait?: boolean | undefined;
  /** Stops the waiting. */
  signal?: AbortSignal | undefined;
  /** Called after each renewal. */
  onRenew?: (() => void) | undefined;
}

export interface Lease {
  /** A fencing token: every later holder has a greater one. */
  readonly token: number;
  /** Aborts on release, or with a `LeaseLostError` while there is still time to stop the work. */
  readonly signal: AbortSignal;
  /** How long the work may go on if no further renewal succeeds. Soon after that, another can start. */
  remainingMs(): number;
  /** Lets the next holder start. Call it once the work has stopped, also after a loss. */
  release(): Promise<void>;
}

/** Below this many writes a minute, renewals are a real share of the budget, and are made less often. */
const AMPLE_WRITES_PER_MINUTE = 600;
/** A lease with a longer ttl is renewed too seldom to matter to any budget. */
const MAX_TIGHT_BUDGET_TTL_SECONDS = 300;
/** Under a tight budget the guard lasts this many times as long as the lease, and so needs few renewals. */
const TIGHT_BUDGET_GUARD_TTLS = 4;
/** Even without `wait`, a holder that has been told to stop gets this long to do so. */
const HANDOVER_MS = 10_000;

/** The name of a lease's guard note. It is unlisted, and as hard to guess as the lease's own name. */
export function guardOf({ ns, key }: NoteName): NoteName {
  return { ns: `p-lease-${hash("sha256", `${ns}/${key}`).slice(0, 32)}`, key: "guard" };
}

export async function acquireLease(
  connection: Connection,
  name: NoteName,
  options: LeaseOptions,
): Promise<Lease | undefined> {
  checkOptions(options, ["ttlSeconds", "holder", "wait", "signal", "onRenew"]);
  const { ttlSeconds = 60, wait, signal, onRenew } = options;
  const { transport } = connection;
  const holder = options.holder ?? `${(await ownName(connection)) ?? ANONYMOUS} (pid ${process.pid})`;
  const { label } = notePlace(name.ns, name.key);
  const { writesPerMinute = 0 } = await transport.info({ signal });
  const isBudgetTight =
    writesPerMinute < AMPLE_WRITES_PER_MINUTE && ttlSeconds <= MAX_TIGHT_BUDGET_TTL_SECONDS;
  const terms = { label, ttlMs: ttlSeconds * 1000, renewalsPerTtl: isBudgetTight ? 2 : 3, onRenew };

  for (;;) {
    signal?.throwIfAborted();
    // No other holder ever has these values. That makes each write harmless to repeat.
    const id = randomBytes(6).toString("hex");
    const note = { ...name, value: `${sweepSingleLine(holder)} ${id}`.trim(), ttlSeconds };
    const guard = {
      ...guardOf(name),
      value: `${ttlSeconds} ${id}`,
      ttlSeconds: ttlSeconds * (isBudgetTight ? TIGHT_BUDGET_GUARD_TTLS : 1),
    };
    const taken = await take(transport, note);
    if (taken) {
      const keeper = new LeaseKeeper(transport, terms);
      keeper.keep(note, taken.sentAt);
      void watchForTakeover(transport, keeper, note, taken.rev);
      // The old guard may belong to a dead holder, and only waiting out its ttl can show that.
      const maxWaitMs = wait
        ? Number.POSITIVE_INFINITY
        : Math.max(HANDOVER_MS, (guard.ttlSeconds - ttlSeconds) * 1000);
      const stop = signal ? AbortSignal.any([signal, keeper.signal]) : keeper.signal;
      try {
        const guarded = await takeGuard(transport, guard, maxWaitMs, stop);
        if (guarded) {
          keeper.keep(guard, guarded.sentAt);
          stop.throwIfAborted();
          return {
            token: taken.rev,
            signal: keeper.signal,
            remainingMs: () => keeper.remainingMs(),
            release: () => keeper.release(),
          };
        }
      } catch (error) {
        const wasTakenOver =
          error === keeper.signal.reason && (error as Error).cause instanceof ConflictError;
        if (!wasTakenOver) {
          await keeper.release().catch(() => {});
          throw error;
        }
      }
      await keeper.release();
    }
    if (!wait) return undefined;
    await untilFree(transport, name, signal);
  }
}

interface Taken {
  rev: number;
  /** When the write was sent. The server started its clock no sooner. */
  sentAt: number;
}

/** Writes the note if it is absent, or else if it has the value `replacing`. */
async function take(transport: Transport, note: HeldNote, replacing?: string): Promise<Taken | undefined> {
  const condition = replacing === undefined ? { ifAbsent: true } : { ifEquals: replacing };
  const sentAt = performance.now();
  try {
    const write = { ...note, ...condition, repeatable: true, urgent: true, json: true };
    const { answer } = await writeNote(transport, write);
    return { rev: parseObject(answer.text)?.rev as number, sentAt };
  } catch (error) {
    // The note in the way can be our own, if an answer was lost or the request was duplicated.
    const mayBeOurs =
      error instanceof WriteMayHaveLandedError ||
      (error instanceof ConflictError && error.current === note.value);
    if (!mayBeOurs && error instanceof ConflictError) return undefined;
    const stored = mayBeOurs ? await getNote(transport, note) : undefined;
    if (!stored) throw error;
    return stored.value === note.value ? { rev: stored.rev as number, sentAt } : undefined;
  }
}

/**
 * Takes the guard once its holder has released it, or has been without the named note for a whole `ttl`.
 * By then that holder has stopped, even if it could not reach the server to learn of its loss.
 */
async function takeGuard(
  transport: Transport,
  guard: HeldNote,
  maxWaitMs: number,
  signal: AbortSignal,
): Promise<Taken | undefined> {
  for (let replacing: string | undefined; ; ) {
    signal.throwIfAborted();
    const taken = await take(transport, guard, replacing);
    if (taken) return taken;
    replacing = (await getNote(transport, guard, { signal }))?.value;
    if (replacing === undefined) continue;

    const theirTtlMs = Number.parseFloat(replacing) * 1000 || 0;
    const timeout = timeoutSignal(Math.min(theirTtlMs, maxWaitMs), signal);
    try {
      await untilFree(transport, guard, timeout.signal);
      replacing = undefined;
    } catch (error) {
      if (signal.aborted || !timeout.signal.aborted) throw error;
      if (theirTtlMs > maxWaitMs) return undefined;
    } finally {
      timeout.clear();
    }
  }
}

const WATCH_RETRY_MS = 1000;

/** Notices at once, not at the next renewal, that the lease's note is gone. It never rejects. */
async function watchForTakeover(
  transport: Transport,
  keeper: LeaseKeeper,
  note: HeldNote,
  rev: number,
): Promise<void> {
  for (let since = rev; !keeper.signal.aborted; ) {
    try {
      const stored = await nextState(transport, note, since, keeper.signal);
      since = stored?.rev ?? since;
      if (stored?.value === note.value) continue;
      // A read can be stale, so a conditional write checks whether the lease is really lost.
      await keeper.renew(note);
    } catch {
      // The renewals report a server that stays out of reach.
    }
    await pause(WATCH_RETRY_MS, keeper.signal).catch(() => {});
  }
}

async function untilFree(transport: Transport, name: NoteName, signal?: AbortSignal): Promise<void> {
  let note = await getNote(transport, name, { signal });
  while (note) note = await nextState(transport, name, note.rev ?? 0, signal);
}

/** The longest pause after a wait that the server cut short, and the pause where it holds no waits. */
const REST_SECONDS = 10;

/** Waits for one long poll, or until the note's revision is no longer `since`, and returns the note. */
async function nextState(
  transport: Transport,
  name: NoteName,
  since: number,
  signal?: AbortSignal,
): Promise<Note | undefined> {
  const waitSeconds = await fullWait(transport, signal);
  const startedAt = performance.now();
  const note = await getNote(transport, name, { since, waitSeconds, signal });
  if (note?.rev === since)
    await restAfterEmpty(
      { startedAt, waitSeconds: Math.min(waitSeconds || REST_SECONDS, REST_SECONDS), waitHeld: false },
      signal,
    );
  return note;
}
