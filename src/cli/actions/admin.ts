import { notePlace, roomPlace } from "../../client/internal.ts";
import type { AuditJson, ControlsJson, ErasureJson, RecordId } from "../../protocol/admin.ts";
import { formatDuration, formatSize } from "../../protocol/units.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import { type AdminFlags, callAdmin } from "../admin-api.ts";
import type { Actions } from "../commands.ts";
import { confirm } from "../input.ts";
import { print, printDetails, printNotice } from "../output.ts";

const UNIT_SECONDS: Record<string, number> = { "": 1, s: 1, m: 60, h: 3600, d: 86_400 };

const roomLabel = (room: string): string => roomPlace(room).label;

async function callAndPrint(flags: AdminFlags, action: string, args: object, done: string): Promise<void> {
  const result = await callAdmin(flags, action, args);
  await print(flags, result, done + (result.previous ? ` (it was ${result.previous})` : ""));
}

const NOT_WIPED = {
  reader: "a backup or another reader still holds the log. The server wipes its files once that ends.",
  disk: "the database could not be rewritten. Check the disk, which needs free space of twice the database's size. The server keeps trying, and running this again tries at once.",
  postgres: "it stays in PostgreSQL's own files until they are vacuumed and overwritten.",
};

async function erase(
  flags: AdminFlags,
  action: string,
  args: object,
  describe: (result: ErasureJson) => string[],
): Promise<void> {
  const result = await callAdmin<ErasureJson>(flags, action, args);
  const [first = "", ...rest] = describe(result);
  await print(flags, result, first);
  await printDetails(flags, ...rest);
  if (!result.wiped)
    printNotice(`No reply has the old text now, but ${NOT_WIPED[result.obstacle ?? "postgres"]}`);
}

function describeAbsent(label: string, { wiped }: ErasureJson): string {
  return `${label} is not stored: it was gone already, or the name is wrong${wiped ? ". Any old copies are wiped" : ""}`;
}

/** Each word is a seq in the room named last, or `<room>/<seq>`. */
function parseRecords(room: string, words: string[]): RecordId[] {
  return words.map((word) => {
    const [, named, seq] = /^(?:(?:\/r\/)?([^/]+)\/)?(\d+)$/.exec(word) ?? [];
    if (!seq) throw new Error("each seq must be a number such as 42, or name its room, as in lobby/42.");
    room = named ?? room;
    return { room, seq: Number(seq) };
  });
}

function eraseOne(flags: AdminFlags, action: string, args: object, label: string): Promise<void> {
  return erase(flags, action, args, (result) => [
    result.absent ? describeAbsent(label, result) : `deleted ${label}`,
  ]);
}

/** Prints the target as the server stored it, which can be a wider range than was typed. */
async function changeBan(flags: AdminFlags, action: "ban" | "unban", target: string): Promise<void> {
  const result = await callAdmin(flags, action, { target });
  await print(flags, result, `${action}ned ${result.target}`);
}

function describeRetention({
  idle_seconds,
  max_bytes,
}: Omit<ControlsJson["rooms"][number], "room" | "frozen">): string {
  const time =
    idle_seconds === 0
      ? "stays for ever"
      : idle_seconds && `stays ${formatDuration(idle_seconds)} after its last write`;
  const size = max_bytes === 0 ? "is never trimmed" : max_bytes && `keeps ${formatSize(max_bytes)}`;
  return [time, size].filter(Boolean).join(" and ");
}

export const actions: Actions<"admin"> = {
  async "admin token create"(flags, { name }) {
    const args = {
      name,
      read_only: flags.readOnly,
      rate_read: flags.rateRead,
      rate_write: flags.rateWrite,
      rate_rooms_per_day: flags.roomsPerDay,
    };
    const created = await callAdmin<{ token: string }>(flags, "create-token", args);
    await print(flags, created, created.token);
  },

  async "admin token list"(flags) {
    for (const token of (await callAdmin<ControlsJson>(flags, "controls")).tokens) {
      const { name, created, last_used, read_only, rate_read, rate_write, rate_rooms_per_day } = token;
      const terms = [
        read_only ? "read-only" : "read-write",
        rate_read && `${rate_read} reads/min`,
        rate_write && `${rate_write} writes/min`,
        rate_rooms_per_day && `${rate_rooms_per_day} rooms/day`,
      ];
      const use = last_used ? `last used ${last_used.slice(0, 16)}Z` : "never used";
      await print(flags, token, `${name}\t${created}\t${terms.filter(Boolean).join(", ")}\t${use}`);
    }
  },

  async "admin token rotate"(flags, { name }) {
    await confirm(flags, `Replace the secret of the token ${name}?`);
    const rotated = await callAdmin<{ token: string }>(flags, "rotate-token", { name });
    await print(flags, rotated, rotated.token);
  },

  async "admin token revoke"(flags, { name }) {
    await confirm(flags, `Revoke the token ${name}?`);
    await callAndPrint(flags, "revoke-token", { name }, `revoked ${name}`);
  },

  async "admin redact"(flags, { room, seq }) {
    const records = parseRecords(room, seq);
    const label = ({ room, seq }: RecordId): string => `${roomLabel(room)}/${seq}`;
    await confirm(flags, `Erase the text of ${records.map(label).join(", ")}?`);
    await erase(flags, "redact", records.length > 1 ? { records } : { ...records[0] }, (result) =>
      records.map((record) =>
        result.gone?.some(({ room, seq }) => room === record.room && seq === record.seq)
          ? describeAbsent(label(record), result)
          : `redacted ${label(record)}`,
      ),
    );
  },

  "admin freeze": (flags, { room }) => callAndPrint(flags, "freeze", { room }, `froze ${roomLabel(room)}`),
  "admin unfreeze": (flags, { room }) =>
    callAndPrint(flags, "unfreeze", { room }, `unfroze ${roomLabel(room)}`),
  "admin ban": (flags, { target }) => changeBan(flags, "ban", target),
  "admin unban": (flags, { target }) => changeBan(flags, "unban", target),
  "admin owner"(flags, { room, did }) {
    const done = `the owner of ${roomLabel(room)} is now ${did}`;
    return callAndPrint(flags, "set-owner", { room, did: did === "none" ? null : did }, done);
  },

  async "admin retention"(flags, { room, time }) {
    const [, count, unit = ""] = /^(\d+)([smhd]?)$/.exec(time) ?? [];
    const seconds =
      time === "default" ? null : time === "forever" ? 0 : Number(count) * (UNIT_SECONDS[unit] ?? 1);
    if (Number.isNaN(seconds))
      throw new Error("the time must be like 90d, 12h, 30m or 45s, or be forever or default.");
    // Even "forever" can lose messages, since it also resets an earlier --max-bytes.
    await confirm(flags, `Drop whatever in ${roomLabel(room)} is past the new limits?`);
    const policy = { idle_seconds: seconds, max_bytes: flags.maxBytes ?? null };
    const outcome = describeRetention(policy) || "follows the server's settings";
    await callAndPrint(flags, "set-retention", { room, ...policy }, `${roomLabel(room)} ${outcome}`);
  },

  async "admin status"(flags) {
    const { bans, rooms } = await callAdmin<ControlsJson>(flags, "controls");
    for (const each of bans) await print(flags, each, `${each.target}\tbanned since ${each.created}`);
    for (const each of rooms) {
      const terms = [each.frozen && "frozen", describeRetention(each)].filter(Boolean);
      await print(flags, each, `/r/${each.room}\t${terms.join(", ")}`);
    }
  },

  async "admin delete-room"(flags, { room }) {
    await confirm(flags, `Delete ${roomLabel(room)} and all its messages?`);
    await eraseOne(flags, "delete-room", { room }, roomLabel(room));
  },

  async "admin delete-note"(flags, { ns, key }) {
    const { label } = notePlace(ns, key);
    await confirm(flags, `Delete ${label}?`);
    await eraseOne(flags, "delete-note", { ns, key }, label);
  },

  async "admin audit"(flags) {
    const entries: AuditJson["entries"] = [];
    for (let left = flags.limit ?? 50; left > 0; left -= MAX_LIMIT) {
      const before = entries[0]?.id ?? flags.before ?? "";
      const page = await callAdmin<AuditJson>(flags, `audit?limit=${left}&before=${before}`);
      entries.unshift(...page.entries);
      if (page.entries.length < MAX_LIMIT) break;
    }
    for (const entry of entries) {
      const { id, ts, action, ...args } = entry;
      await print(flags, entry, `${id}\t${ts}\t${action}\t${JSON.stringify(args)}`);
    }
  },
};
