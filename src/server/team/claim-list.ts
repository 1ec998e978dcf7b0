import { isPrivate } from "../../protocol/names.ts";
import type { Json } from "../../protocol/shapes.ts";
import { overlap, ROOT_PATH } from "../../protocol/team/paths.ts";
import { escapeInvisible } from "../../protocol/text.ts";
import { UNTRUSTED_BANNER } from "../../protocol/wire.ts";
import { checkName } from "../../rules/checks.ts";
import type { KeyRange } from "../../rules/draft.ts";
import { parseNoteId } from "../../rules/rows.ts";
import {
  claimKey,
  isPrivatePath,
  keysAbove,
  keysBelow,
  keysStartingWith,
  listedKeysBelow,
  namespaceOfClaim,
} from "../../rules/team/claim-keys.ts";
import type { KeyedClaim, TeamReader } from "../../store/team/reader.ts";
import { jsonReply, type Reply, textReply } from "../http/reply.ts";
import { carry } from "../http/target.ts";
import { readInteger, wantsJson } from "../parameters/lenient.ts";
import { strictText } from "../parameters/strict.ts";
import type { Call, Service } from "../service.ts";
import { type ClaimJson, claimJson, readPaths, shortTime } from "./claims.ts";
import { checkQueryKeys } from "./parameters.ts";

export const LIST_PARAMETERS = ["path", "limit", "cursor", "format"] as const;
export const LIST_ALL_PARAMETERS = ["limit", "cursor", "format"] as const;

/** Text is read by a model, so it comes in shorter pages. */
const PAGE = { text: 100, most: 1000 };
/** The list has the claims and then the settled tasks. A cursor is `c` or `d` for the part, and the last key in it. */
const CURSOR = /^[cd][ -~]{0,200}$/;

const after = ({ first, end }: KeyRange, key: string): KeyRange => ({
  first: `${key} ` > first ? `${key} ` : first,
  end,
});

function inKeyOrder<Row extends { key: string }>(rows: Row[]): Row[] {
  return [...new Map(rows.map((row) => [row.key, row])).values()].sort((a, b) => (a.key < b.key ? -1 : 1));
}

async function findClaims(
  team: TeamReader,
  ns: string,
  paths: string[],
  afterKey: string,
  count: number,
): Promise<KeyedClaim[]> {
  const covering = new Set([claimKey(ns, ROOT_PATH), ...paths.flatMap((path) => keysAbove(ns, path))]);
  const above = [...covering].filter((key) => key > afterKey);
  const found = await Promise.all([
    ...above.map((key) => team.claim(key)),
    ...paths.map((path) => team.claims(after(listedKeysBelow(ns, path), afterKey), count)),
  ]);
  return inKeyOrder(found.flat().filter((claim) => claim !== undefined));
}

async function findSettled(team: TeamReader, ns: string, paths: string[], afterKey: string, count: number) {
  // A path overlaps only the task that its first segment names, unless it is the root.
  const ranges = paths.map((path) => {
    const [, key] = keysBelow(ns, path).first.split("/");
    return key ? { first: `${ns}/${key}`, end: `${ns}/${key} ` } : keysStartingWith(`${ns}/`);
  });
  return inKeyOrder(
    (await Promise.all(ranges.map((range) => team.settledTasks(after(range, afterKey), count)))).flat(),
  );
}

function readPaging({ query }: Call): { json: boolean; limit: number; cursor: string } {
  const json = wantsJson(query);
  return {
    json,
    limit: Math.min(PAGE.most, readInteger(query, "limit") || (json ? PAGE.most : PAGE.text)),
    cursor: strictText("cursor", query.get("cursor"), CURSOR, "the cursor of an earlier page") ?? "c",
  };
}

const claimLine = ({ name, expires, path, task }: ClaimJson): string =>
  `${name} until ${shortTime(expires)} holds ${task ? "task " : ""}${escapeInvisible(path)}`;

function listReply(lines: string[], next: string | undefined): Reply {
  const text = lines.length > 0 ? `${UNTRUSTED_BANNER}\n${lines.join("\n")}\n` : "(no claims)\n";
  return textReply(text + (next ? `# next: ${next}\n` : ""), "never");
}

export async function listClaims(call: Call, { store: { team } }: Service): Promise<Reply> {
  const { query, prefix } = call;
  checkQueryKeys(query, LIST_PARAMETERS);
  const ns = checkName(call.params.ns);
  const given = readPaths(call);
  const paths = given.length > 0 ? given : [ROOT_PATH];
  const { json, limit, cursor } = readPaging(call);

  const held = cursor[0] === "c" ? await findClaims(team, ns, paths, cursor.slice(1), limit + 1) : [];
  const left = limit - held.length;
  const settled =
    left < 0 ? [] : await findSettled(team, ns, paths, cursor[0] === "d" ? cursor.slice(1) : "", left + 1);
  const nextCursor =
    left < 0
      ? `c${held[limit - 1]?.key}`
      : settled.length > left
        ? `d${settled[left - 1]?.key ?? ""}`
        : undefined;
  const pathQuery = given.map((path) => `&path=${encodeURIComponent(path)}`).join("");

  const list: Required<Omit<Json<"Claims">, "next">> & Pick<Json<"Claims">, "next"> = {
    claims: held
      .slice(0, limit)
      .filter((claim) => paths.some((path) => overlap(path, claim.path)))
      .map(claimJson),
    done: settled.slice(0, left).map(({ key, name, task }) => ({
      key: parseNoteId(key).key,
      name,
      failed: task === "failed" || undefined,
    })),
    next:
      nextCursor &&
      `${prefix}/claims/${ns}?cursor=${encodeURIComponent(nextCursor)}${pathQuery}${carry(query, ["limit", "format"])}`,
  };
  if (json) return jsonReply(list, "never");
  const lines = [
    ...list.claims.map(claimLine),
    ...list.done.map(({ name, key, failed }) => `${name} ${failed ? "set aside" : "finished"} ${key}`),
  ];
  return listReply(lines, list.next);
}

/** A namespace of claims on files has no notes, so no other list would lead to it. */
export async function listAllClaims(call: Call, { store: { team } }: Service): Promise<Reply> {
  const { query, prefix } = call;
  checkQueryKeys(query, LIST_ALL_PARAMETERS);
  const { json, limit, cursor } = readPaging(call);
  const listed: KeyedClaim[] = [];
  for (let lastKey = cursor.slice(1); listed.length <= limit; ) {
    const rows = await team.claims(after(keysStartingWith(""), lastKey), PAGE.most);
    listed.push(...rows.filter(({ key, path }) => !isPrivate(namespaceOfClaim(key)) && !isPrivatePath(path)));
    if (rows.length < PAGE.most) break;
    lastKey = rows.at(-1)?.key ?? "";
  }
  const claims = listed
    .slice(0, limit)
    .map((claim) => ({ ...claimJson(claim), ns: namespaceOfClaim(claim.key) }));
  const next =
    listed.length > limit
      ? `${prefix}/claims?cursor=c${encodeURIComponent(listed[limit - 1]?.key ?? "")}${carry(query, ["limit", "format"])}`
      : undefined;
  if (json) return jsonReply({ claims, next } satisfies Json<"AllClaims">, "never");
  return listReply(
    claims.map((claim) => `${claim.ns}: ${claimLine(claim)}`),
    next,
  );
}
