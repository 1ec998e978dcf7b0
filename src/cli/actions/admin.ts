import { notePlace, roomPlace } from "../../client/internal.ts";
import type { AuditJson, ControlsJson, ErasureJson, RecordId } from "../../protocol/admin.ts";
import { formatDuration, formatSize } from "../../protocol/units.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import { callAdmin } from "../admin-api.ts";
import type { Input } from "../flags.ts";
import { print, printNotice } from "../output.ts";

const UNIT_SECONDS: Record<string, number> = { "": 1, s: 1, m: 60, h: 3600, d: 86_400 };

const roomLabel = (room = ""): string => roomPlace(room).label;

async function act(input: Input, action: string, args: object, done: string): Promise<void> {
  const result = await callAdmin(input, action, args);
  await print(input, result, done + (result.previous ? ` (it was ${result.previous})` : ""));
}

const NOT_WIPED = {
  reader: "a backup or another reader still holds the log. The server wipes its files once that ends.",
  disk: "the database could not be rewritten. Check the disk, which needs free space of twice the database's size. The server keeps trying, and running this again tries at once.",
  postgres: "it stays in PostgreSQL's own files until they are vacuumed and overwritten.",
};

async function erase(
  input: Input,
  action: string,
  args: object,
  describe: (result: ErasureJson) => string[],
): Promise<void> {
  const result = await callAdmin<ErasureJson>(input, action, args);
  // With --json, the reply is printed once, however many lines describe it.
  for (const line of describe(result).slice(0, input.json ? 1 : undefined)) await print(input, result, line);
  if (!result.wiped)
    printNotice(`No reply has the old text now, but ${NOT_WIPED[result.obstacle ?? "postgres"]}`);
}

function describeAbsent(label: string, { wiped }: ErasureJson): string {
  return `${label} is not stored: it was gone already, or the name is wrong${wiped ? ". Any old copies are wiped" : ""}`;
}

/** For what cannot be undone. A script has no terminal and is not asked. */
async function confirm({ yes }: Input, question: string): Promise<void> {
  if (yes || !process.stdin.isTTY) return;
  const { createInterface } = await import("node:readline/promises");
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await lines.question(`${question} This cannot be undone. [y/N] `).catch(() => "");
  lines.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Error("nothing was changed.");
}

export async function createToken(input: Input): Promise<void> {
  const { readOnly, rateRead, rateWrite, roomsPerDay } = input;
  const args = {
    name: input.args[0],
    read_only: readOnly,
    rate_read: rateRead,
    rate_write: rateWrite,
    rate_rooms_per_day: roomsPerDay,
  };
  const created = await callAdmin<{ token: string }>(input, "create-token", args);
  await print(input, created, created.token);
}

export async function listTokens(input: Input): Promise<void> {
  for (const token of (await callAdmin<ControlsJson>(input, "controls")).tokens) {
    const { name, created, read_only, rate_read, rate_write, rate_rooms_per_day } = token;
    const terms = [
      read_only ? "read-only" : "read-write",
      rate_read && `${rate_read} reads/min`,
      rate_write && `${rate_write} writes/min`,
      rate_rooms_per_day && `${rate_rooms_per_day} rooms/day`,
    ];
    await print(input, token, `${name}\t${created}\t${terms.filter(Boolean).join(", ")}`);
  }
}

export async function revokeToken(input: Input): Promise<void> {
  const [name] = input.args;
  await confirm(input, `Revoke the token ${name}?`);
  await act(input, "revoke-token", { name }, `revoked ${name}`);
}

/** Each word is a seq in the room named last, or `<room>/<seq>`. */
function parseRecords([room = "", ...words]: string[]): RecordId[] {
  return words.map((word) => {
    const [, named, seq] = /^(?:(?:\/r\/)?([^/]+)\/)?(\d+)$/.exec(word) ?? [];
    if (!seq) throw new Error("each seq must be a number such as 42, or name its room, as in lobby/42.");
    room = named ?? room;
    return { room, seq: Number(seq) };
  });
}

export async function redact(input: Input): Promise<void> {
  const records = parseRecords(input.args);
  const label = ({ room, seq }: RecordId): string => `${roomLabel(room)}/${seq}`;
  await confirm(input, `Erase the text of ${records.map(label).join(", ")}?`);
  await erase(input, "redact", records.length > 1 ? { records } : { ...records[0] }, (result) =>
    records.map((record) =>
      result.gone?.some(({ room, seq }) => room === record.room && seq === record.seq)
        ? describeAbsent(label(record), result)
        : `redacted ${label(record)}`,
    ),
  );
}

function deleteWhole(input: Input, action: string, args: object, label: string): Promise<void> {
  return erase(input, action, args, (result) => [
    result.absent ? describeAbsent(label, result) : `deleted ${label}`,
  ]);
}

export async function deleteRoom(input: Input): Promise<void> {
  const [room = ""] = input.args;
  await confirm(input, `Delete ${roomLabel(room)} and all its messages?`);
  await deleteWhole(input, "delete-room", { room }, roomLabel(room));
}

export async function deleteNote(input: Input): Promise<void> {
  const [ns = "", key = ""] = input.args;
  const { label } = notePlace(ns, key);
  await confirm(input, `Delete ${label}?`);
  await deleteWhole(input, "delete-note", { ns, key }, label);
}

export const freeze = (input: Input): Promise<void> =>
  act(input, "freeze", { room: input.args[0] }, `froze ${roomLabel(input.args[0])}`);
export const unfreeze = (input: Input): Promise<void> =>
  act(input, "unfreeze", { room: input.args[0] }, `unfroze ${roomLabel(input.args[0])}`);

/** It names the range that the server made of the target, which can be wider than what was typed. */
async function changeBan(input: Input, action: "ban" | "unban"): Promise<void> {
  const result = await callAdmin(input, action, { target: input.args[0] });
  await print(input, result, `${action}ned ${result.target}`);
}

export const ban = (input: Input): Promise<void> => changeBan(input, "ban");
export const unban = (input: Input): Promise<void> => changeBan(input, "unban");

export function setOwner(input: Input): Promise<void> {
  const [room = "", did] = input.args;
  return act(
    input,
    "set-owner",
    { room, did: did === "none" ? null : did },
    `the owner of ${roomLabel(room)} is now ${did}`,
  );
}

export async function setRetention(input: Input): Promise<void> {
  const [room = "", time = ""] = input.args;
  const [, count, unit = ""] = /^(\d+)([smhd]?)$/.exec(time) ?? [];
  const seconds =
    time === "default" ? null : time === "forever" ? 0 : Number(count) * (UNIT_SECONDS[unit] ?? 1);
  if (Number.isNaN(seconds))
    throw new Error("the time must be like 90d, 12h, 30m or 45s, or be forever or default.");
  // Even "forever" can lose messages, since it also resets a size that the room was given before.
  await confirm(input, `Drop whatever in ${roomLabel(room)} is past the new limits?`);
  const policy = { idle_seconds: seconds, max_bytes: input.maxBytes ?? null };
  await act(
    input,
    "set-retention",
    { room, ...policy },
    `${roomLabel(room)} ${describeRetention(policy) || "follows the server's settings"}`,
  );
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

export async function status(input: Input): Promise<void> {
  const { bans, rooms } = await callAdmin<ControlsJson>(input, "controls");
  for (const each of bans) await print(input, each, `${each.target}\tbanned since ${each.created}`);
  for (const each of rooms) {
    await print(
      input,
      each,
      `/r/${each.room}\t${[each.frozen && "frozen", describeRetention(each)].filter(Boolean).join(", ")}`,
    );
  }
}

export async function audit(input: Input): Promise<void> {
  const entries: AuditJson["entries"] = [];
  for (let left = input.limit ?? 50; left > 0; left -= MAX_LIMIT) {
    const page = await callAdmin<AuditJson>(
      input,
      `audit?limit=${left}&before=${entries[0]?.id ?? input.before ?? ""}`,
    );
    entries.unshift(...page.entries);
    if (page.entries.length < MAX_LIMIT) break;
  }
  for (const entry of entries) {
    const { id, ts, action, ...args } = entry;
    await print(input, entry, `${id}\t${ts}\t${action}\t${JSON.stringify(args)}`);
  }
}
