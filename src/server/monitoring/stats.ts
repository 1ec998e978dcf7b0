import { MAX_TEXT_CHARS, MAX_VALUE_CHARS } from "../../protocol/text.ts";
import { LIFETIME_COUNTERS } from "../../rules/rows.ts";
import { snakeCase } from "../../store/columns.ts";
import type { Sample } from "../../store/store.ts";
import { jsonReply, type Reply } from "../http/reply.ts";
import { DEFAULT_LIMIT } from "../parameters/lenient.ts";
import { describeNotes } from "../rooms/directory.ts";
import { pooledEngagement } from "../rooms/engagement.ts";
import type { Call, Service } from "../service.ts";

const SAMPLE_INTERVAL_MS = 300_000;
const SAMPLE_RETENTION_MS = 30 * 3_600_000;

type Parts = Pick<Service, "settings" | "store" | "clock" | "logger">;

export async function readStats(_: Call, service: Service): Promise<Reply> {
  const { settings, history, traffic, clock } = service;
  const samples = await history.samples();
  const stats = {
    ...(await storedFigures(service)),
    history: samples.map(({ at, json }) => ({ t: Math.floor(at / 1000), ...JSON.parse(json) })),
    requests: {
      ...traffic.requests,
      create: traffic.requests.create || undefined,
      uptime_seconds: Math.max(0, Math.floor((clock() - traffic.startedAt) / 1000)),
      scope: "per_worker",
      workers: 1,
    },
    capacity_limits: {
      message_chars: MAX_TEXT_CHARS,
      note_chars: MAX_VALUE_CHARS,
      room_bytes: settings.maxRoomBytes,
      read_per_min: settings.rateRead,
      write_per_min: settings.rateWrite,
      new_rooms_per_day: settings.rateRoomsPerDay,
      room_bytes_total: settings.maxTotalRoomBytes,
    },
    client_identity: {
      client_ip_header: settings.clientIpHeader || null,
      distinct_identities: traffic.identities.size,
      proxied_requests_ignored: traffic.proxiedIgnored,
    },
  };
  return jsonReply(stats, "never", 1);
}

/** The history of `/stats`: a snapshot when rooms change, at most once an interval. */
export class StatsHistory {
  readonly #parts: Parts;
  #sampledAt = Number.NEGATIVE_INFINITY;
  #sampling: Promise<void> | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async start(): Promise<void> {
    const { store, clock, logger } = this.#parts;
    this.#sampledAt = await this.#newestSaved();
    store.onCommit((changed) => {
      if (changed === "all" || changed.rooms.length === 0) return;
      const at = clock();
      if (Math.abs(at - this.#sampledAt) < SAMPLE_INTERVAL_MS) return;
      this.#sampledAt = at;
      this.#sampling = this.#sample(at).catch((error) => logger.error(error, "a sample for /stats was lost"));
    });
  }

  /** Includes the sample that an acknowledged write has set off, though the write did not wait for it. */
  async samples(): Promise<Sample[]> {
    const { store, clock } = this.#parts;
    await this.#sampling;
    return (await store.samples()).filter(({ at }) => at >= clock() - SAMPLE_RETENTION_MS);
  }

  async #sample(at: number): Promise<void> {
    const json = JSON.stringify(await storedFigures(this.#parts));
    // Another server of this store may have been quicker.
    if (Math.abs(at - (await this.#newestSaved())) >= SAMPLE_INTERVAL_MS)
      await this.#parts.store.addSample({ at, json }, at - SAMPLE_RETENTION_MS);
  }

  async #newestSaved(): Promise<number> {
    return (await this.#parts.store.samples()).at(-1)?.at ?? Number.NEGATIVE_INFINITY;
  }
}

async function storedFigures({ store, settings }: Parts): Promise<object> {
  const [totals, { rooms }] = await Promise.all([store.totals(), store.listRooms({ limit: DEFAULT_LIMIT })]);
  return {
    rooms: {
      total: totals.rooms,
      listed: totals.listedRooms,
      unlisted: totals.rooms - totals.listedRooms,
      open: totals.openRooms,
      mailbox: totals.mailboxRooms,
      ownable: totals.ownableRooms,
      ephemeral: totals.ephemeralRooms,
      capacity: settings.maxRooms,
    },
    bytes: { rooms: totals.roomBytes, notes: totals.noteBytes, rooms_capacity: settings.maxTotalRoomBytes },
    notes: describeNotes(totals, settings),
    counters: Object.fromEntries(LIFETIME_COUNTERS.map((name) => [snakeCase(name), totals[name]])),
    engagement: pooledEngagement(rooms),
  };
}
