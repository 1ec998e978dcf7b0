import { quote } from "../../protocol/text.ts";
import { TIMELINE_PARAMETER, TIMELINE_PATTERN } from "../../protocol/timeline.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import type { Query } from "../http/target.ts";
import type { Settings } from "../settings/settings.ts";

// Parameters that only shape a read. A bad one is never refused: it counts as not given.

export const DEFAULT_LIMIT = 50;
export const WRITE_REPLY_RECORDS = 20;

export function readInteger(query: Query, name: string): number | undefined {
  const text = query.get(name);
  return text !== undefined && /^\s*\+?\d+\s*$/.test(text) ? Number(text) : undefined;
}

/** Such as `Since`, `amp;since`, `since_seq` or `cursor`. */
const CURSOR_LOOKALIKE = /since|before|^(?:cursor|after|last_?seq)$/i;
const MAX_REPORTED_KEYS = 4;

/**
 * Query keys that look like a cursor but were not understood. Old clients expect such a request to
 * succeed, so the reply only names them.
 */
export function ignoredCursors(query: Query, understood: readonly string[]): string[] {
  const ignored: string[] = [];
  for (const key of query.keys()) {
    const isIgnored = understood.includes(key)
      ? readInteger(query, key) === undefined
      : CURSOR_LOOKALIKE.test(key);
    if (isIgnored && ignored.length < MAX_REPORTED_KEYS)
      ignored.push(key.slice(0, 32).replace(/[^\w;?-]/g, "_"));
  }
  return ignored;
}

export function ignoredCursorsLine(keys: readonly string[]): string {
  if (keys.length === 0) return "";
  return `# ignored: ${keys.map(quote).join(", ")} was not understood, so this reply does not go on from there. A cursor is a whole number, as in since=12\n`;
}

export function readTimeline(query: Query): string | undefined {
  const text = query.get(TIMELINE_PARAMETER);
  return text !== undefined && TIMELINE_PATTERN.test(text) ? text : undefined;
}

export function clampLimit(limit: number): number {
  return Math.min(MAX_LIMIT, Math.max(1, limit));
}

export function readLimit(query: Query): number {
  return clampLimit(readInteger(query, "limit") ?? DEFAULT_LIMIT);
}

export function readWait(query: Query, { maxWait }: Settings): number {
  const text = query.get("wait")?.trim();
  if (text === undefined) return 0;
  if (/^\+?inf(inity)?$/i.test(text)) return maxWait;
  return /^\+?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Math.min(maxWait, Number(text)) : 0;
}

export function wantsJson(query: Query): boolean {
  return query.get("format") === "json";
}

export function wantsCompact(query: Query): boolean {
  return query.get("format") === "compact";
}
