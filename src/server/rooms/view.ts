import { EVENTS_ROOM, isMailbox } from "../../protocol/names.ts";
import { formatExpiry, formatTimestamp } from "../../protocol/record.ts";
import { bodyLine } from "../../protocol/team/compact.ts";
import { type Reset, TIMELINE_PARAMETER, wasRestored } from "../../protocol/timeline.ts";
import { type StandingJson, UNTRUSTED_BANNER } from "../../protocol/wire.ts";
import type { StoredRecord } from "../../store/read/stored-record.ts";
import type { RoomPage, RoomState } from "../../store/types.ts";
import { toUtf8, type Utf8 } from "../../store/utf8.ts";

export interface RoomView {
  name: string;
  room: RoomState;
  records: readonly StoredRecord[];
  lastSeq: number;
  lost: number;
  reset?: Reset | undefined;
  standing?: StandingJson | undefined;
  older?: number | null;
  isFiltered?: boolean;
  /** Whether a search stopped at its bound, before it had filled the page or examined every record. */
  isPartial?: boolean;
  version?: number | undefined;
  /** The parameters that links to further pages repeat, as `&key=value…`. */
  carried?: string;
  /** The `before` at which a reader going forwards has asked to stop. */
  stop?: number | undefined;
}

export function describePage(
  name: string,
  { room, range, records, version }: RoomPage,
  since?: number,
): RoomView {
  // A cursor never moves back, except from past the head.
  const examined =
    since === undefined && !room.exists ? 0 : Math.max(range.last, Math.min(since ?? 0, room.head));
  const lastSeq = records.at(-1)?.seq ?? examined;
  const lost = since === undefined ? 0 : Math.max(0, lastSeq - since - records.length);
  return { name, room, records, lastSeq, lost, version };
}

/** The view with as many records as `fits`, and at least one. It keeps those nearest to the reader's cursor. */
export function cutToFit(view: RoomView, forwards: boolean, fits: (view: RoomView) => boolean): RoomView {
  if (view.records.length <= 1 || fits(view)) return view;
  const keeping = (count: number): RoomView => {
    const records = forwards ? view.records.slice(0, count) : view.records.slice(-count);
    const lastSeq = records.at(-1)?.seq ?? 0;
    return forwards ? { ...view, records, lastSeq } : { ...view, records, lastSeq, older: records[0]?.seq };
  };
  return keeping(mostThatFit(view.records.length, (count) => fits(keeping(count))));
}

/** The largest count below `tooMany` that fits, and at least 1. */
export function mostThatFit(tooMany: number, fits: (count: number) => boolean): number {
  let [fitting, bound] = [1, tooMany];
  while (bound - fitting > 1) {
    const count = (fitting + bound) >> 1;
    if (fits(count)) fitting = count;
    else bound = count;
  }
  return fitting;
}

export const remainingAfter = ({ room, lastSeq }: RoomView): number =>
  room.head - Math.max(lastSeq, room.oldestSeq - 1);

export function headerLine({ name, records, lastSeq }: RoomView): string {
  return `# room ${name}  messages ${records.length}  range ${records[0]?.seq ?? "None"}..${lastSeq}\n`;
}

const RESET_LINES: Record<Reset, string> = {
  restored:
    "# reset: the server went back to a backup, so messages may be lost and seqs are used again. These are new\n",
  replaced:
    "# reset: the server has other data than your cursor is from, so this starts at its oldest message\n",
};

export function pagingFooters(view: RoomView, prefix: string): string {
  const { name, lost, older, carried = "" } = view;
  const remaining = view.lastSeq + 1 >= (view.stop ?? Number.POSITIVE_INFINITY) ? 0 : remainingAfter(view);
  return (
    (view.isPartial
      ? `# partial: the search is not finished; go on with ${older ? "older:" : "next:"}\n`
      : "") +
    (older ? `# older: ${prefix}/r/${name}?before=${older}${carried}\n` : "") +
    (remaining > 0
      ? `# more: ${remaining} newer; keep following next:, or skip to the newest at ${prefix}/r/${name}\n`
      : "") +
    (lost > 0 ? `# lost: ${lost} after your cursor had already been dropped\n` : "") +
    (view.reset ? RESET_LINES[view.reset] : "")
  );
}

export const timelineQuery = ({ timeline }: RoomState): string => `&${TIMELINE_PARAMETER}=${timeline}`;

/** For a cursor that has no timeline and is past the restored backup. Only the reader knows if it predates the restore. */
export function restoreHint(
  { name, room, carried = "" }: RoomView,
  prefix: string,
  restoredAt: number,
): string {
  const url = `${prefix}/r/${name}?since=${room.restoredHead}${timelineQuery(room)}${carried}`;
  return `# restored: the server went back to a backup at ${formatTimestamp(restoredAt)}. If your cursor is older, go on from ${url}\n`;
}

/**
 * @param footers further lines, in ASCII.
 * @param wantsTimeline otherwise `next:` has the form of the base protocol, until the store is restored.
 */
export function renderText(view: RoomView, prefix: string, footers = "", wantsTimeline = false): Utf8 {
  const { name, room, records, lastSeq, carried = "" } = view;
  const timeline = wantsTimeline || wasRestored(room.timeline) ? timelineQuery(room) : "";
  const action = isMailbox(name) ? "say-signed/<did>/<sig>/<nonce>" : "say/<nick>";
  const say = name === EVENTS_ROOM ? "" : `say:  ${prefix}/r/${name}/${action}/<text%20url%20encoded>\n`;
  const lines = records.length > 0 ? messageLines(records) : whyEmpty(view);
  return (`${headerLine(view)}${UNTRUSTED_BANNER}\n\n${lines}\n\n` +
    `next: ${prefix}/r/${name}?since=${lastSeq}${timeline}${carried}\n` +
    `${say}${bodyFooters(view, prefix)}${pagingFooters(view, prefix)}${footers}`) as Utf8;
}

export function bodyFooters({ name, records }: RoomView, prefix: string): string {
  let footers = "";
  for (const record of records)
    if (record.hasBody)
      footers += `${bodyLine(record.decode().body?.bytes ?? 0, `${prefix}/r/${name}/${record.seq}`)}\n`;
  return footers;
}

export function whyEmpty({ name, room, isFiltered, isPartial }: RoomView): string {
  if (!room.exists && name !== EVENTS_ROOM) {
    return room.head > 0
      ? "(no such room: it has expired or was deleted)"
      : "(no such room: check the name, or post to create it)";
  }
  if (isFiltered) return isPartial ? "(no matches so far)" : "(no matches)";
  return "(no new messages)";
}

/** @param members further members, each with its leading comma. */
export function renderJson(view: RoomView, members = ""): Utf8 {
  const { name, room, records, lastSeq, lost, older } = view;
  return (`{"room":"${name}","count":${records.length},"first_seq":${records[0]?.seq ?? null},` +
    `"last_seq":${lastSeq},"generation":${room.generation},` +
    `"messages":[${records.map((record) => record.json).join(",")}]${members},` +
    `"head_seq":${room.head},"oldest_seq":${room.oldestSeq <= room.head ? room.oldestSeq : null},` +
    `"remaining":${remainingAfter(view)},"lost":${lost},"expires":${JSON.stringify(formatExpiry(room.expiresAt))}` +
    `${room.exists ? "" : ',"exists":false'}${view.isPartial ? ',"partial":true' : ""}` +
    `,"timeline":"${room.timeline}"${view.reset ? `,"reset":"${view.reset}"` : ""}` +
    `${view.standing ? `,"standing":${toUtf8(JSON.stringify(view.standing))}` : ""}` +
    `${older === undefined ? "" : `,"older":${older}`}}\n`) as Utf8;
}

export function messageLines(
  records: readonly StoredRecord[],
  ambiguous = ambiguousShortDids(records),
): string {
  const lines = records.map((record) =>
    ambiguous?.has(record.shortDid) ? record.textWithFullDid : record.text,
  );
  return lines.join("\n") || "(no new messages)";
}

/** The short DIDs that stand for more than one key. They show only four characters, so they are easy to imitate. */
export function ambiguousShortDids(records: readonly StoredRecord[]): Set<number> | undefined {
  const firstWith = new Map<number, StoredRecord>();
  let ambiguous: Set<number> | undefined;
  for (const record of records) {
    const { shortDid } = record;
    if (shortDid === 0) continue;
    const first = firstWith.get(shortDid);
    if (!first) firstWith.set(shortDid, record);
    else if (!first.hasWriterOf(record)) ambiguous = (ambiguous ?? new Set<number>()).add(shortDid);
  }
  return ambiguous;
}
