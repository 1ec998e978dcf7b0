import { MAX_TEXT_CHARS, MAX_VALUE_CHARS } from "../../protocol/text.ts";
import { LIFETIME_COUNTERS } from "../../rules/rows.ts";
import { snakeCase } from "../../store/columns.ts";
import { jsonReply, type Reply } from "../http/reply.ts";
import { DEFAULT_LIMIT } from "../parameters/lenient.ts";
import { describeNotes } from "../rooms/directory.ts";
import { pooledEngagement } from "../rooms/engagement.ts";
import type { Call, Service } from "../service.ts";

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

export async function storedFigures({
  store,
  settings,
}: Pick<Service, "store" | "settings">): Promise<object> {
  const [totals, { rooms }] = await Promise.all([
    store.queries.totals(),
    store.listRooms({ limit: DEFAULT_LIMIT }),
  ]);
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
