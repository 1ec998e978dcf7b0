import { distance } from "fastest-levenshtein";
import { quote } from "../../protocol/text.ts";
import { badField, type Refusal } from "../../rules/refusals.ts";
import { decodeSegment, splitTarget } from "../http/target.ts";
import type { Call } from "../service.ts";
import type { Fields } from "./fields.ts";

// Unknown parameters are ignored, so that callers can bypass caches. But a write that misses an intended
// condition, `ttl` or `id` destroys or repeats data. So a misspelled or misplaced option is refused.

type Option = "if" | "if_absent" | "if_rev" | "ttl" | "id";

export interface WriteKind {
  takes: readonly Option[];
  findOptionInText(text: string): string | undefined;
  advice: string;
}

/** Ways in which a note's option ends up in its value. The first group is the option's name. */
const IN_VALUE = [
  /(if[_-]?(?:absent|rev))=/i,
  /(?:^|[?&;/,]\s?)(if|ttl)=/i,
  /[?&;/](if[_-]?(?:absent|rev)|ttl(?=\/\d))(?:\/[\d.]*)?$/i,
];
const KEY_IN_VALUE = /[?&]([\w-]{1,24})=/g;
const ID_IN_TEXT = /[?&](?:amp;)?(id)=[\w-]{1,64}(?:&|$)/i;

/** Links and paths inside a text have their own queries, which are not misplaced options. */
const withoutLinks = (text: string): string =>
  text
    .split(" ")
    .filter((word) => !word.includes("://") && !word.startsWith("/"))
    .join(" ");

export const NOTE_WRITE: WriteKind = {
  takes: ["if", "if_absent", "if_rev", "ttl"],
  findOptionInText: (text) =>
    IN_VALUE.map((pattern) => pattern.exec(text)?.[1]).find(Boolean) ??
    Array.from(withoutLinks(text).matchAll(KEY_IN_VALUE), ([, key = ""]) => key).find(
      (key) => (resembledOption(key) ?? "id") !== "id",
    ),
  advice: "A note takes if=<value>, if_absent=1, if_rev=<rev> and ttl=<seconds>",
};

export const MESSAGE_WRITE: WriteKind = {
  takes: ["id"],
  findOptionInText: (text) => ID_IN_TEXT.exec(withoutLinks(text))?.[1],
  advice: "A message takes id=<your name for it>, but no condition or ttl",
};

/** Misspellings, and other services' words for the same things, in lower case without punctuation. */
const LOOKALIKES: [Option, RegExp][] = [
  [
    "if_absent",
    /^(?:(?:only)?ifn|(?:only)?if(?:missing|empty|unset))[a-z]{0,12}$|absent|^(?:nx|setnx|notexists?|createonly|exclusive|(?:no)?overwrite|noclobber)$/,
  ],
  ["if_rev", /^(?:if|expect(?:ed)?|prev|base)?(?:rev|revision)$|^(?:if|expect(?:ed)?)version$/],
  [
    "if",
    /^(?:iff?|fi|onlyif|unless|cas|cond|conditions?|(?:expect(?:ed)?|prev(?:ious)?|old)(?:value)?|if(?:match|exist|val|eq|present|unchanged|unmodified)[a-z]*)$/,
  ],
  [
    "ttl",
    /^(?:t+l+|tlt|ltt|ttl[a-z]*|[a-z]*ttl|expir[a-z]*|ex|lease[a-z]*|lifetime|maxage|timeout|timetolive)$/,
  ],
  ["id", /^(?:(?:write|msg|message)?id|idempoten[a-z]*|dedup[a-z]*)$/],
];

const TEXT_KEYS = ["text", "value", "if", "body"];
const COMMON_KEYS = new Set([
  "format",
  "ack",
  "limit",
  "meta",
  "n",
  "cb",
  "from",
  "did",
  "sig",
  "nonce",
  ...TEXT_KEYS,
]);
const CONDITION_HEADERS = ["if-match", "if-none-match", "if-unmodified-since"] as const;
/** A whole query that was encoded along with the value before it. */
const ENCODED_QUERY = /\S\?(if|if_absent|if_rev|ttl)=/;

export function checkNoStrayCondition(call: Call, body: Fields | undefined, kind: WriteKind): void {
  const { path, search } = splitTarget(call.url);
  const text = call.params.value ?? call.params.text;
  // A signature covers the text, so that is exactly what its sender meant.
  if (text && !call.params.sig) {
    // In both /kv/<ns>/<key>/set/ and /r/<room>/say/<nick>/, the text follows the fifth slash.
    checkText(path.slice(call.prefix.length).split("/").slice(5).join("/"), kind);
    const encoded = kind === NOTE_WRITE && text.includes("?") && ENCODED_QUERY.exec(withoutLinks(text))?.[1];
    if (encoded) throw swallowed(encoded);
  }
  if (search) checkQuery(call, search, body, kind);
  if (body) checkMembers(body, kind, true);
  if (kind === NOTE_WRITE) checkHeaders(call);
}

/** Some JSON objects cannot be turned into a string. */
const isSpelt = (member: unknown, text: string): boolean =>
  typeof member !== "object" && String(member) === text;

function checkQuery({ query }: Call, search: string, body: Fields | undefined, kind: WriteKind): void {
  for (const [key, value] of new URLSearchParams(search)) {
    if (!kind.takes.includes(key as Option)) {
      // Whatever follows a second ? or a ; was meant as a key of its own.
      const pieces = (TEXT_KEYS.includes(key) ? key : `${key}=${value}`).split(/[?&;#]|\\u0026/);
      for (const piece of pieces) checkKey(piece.split("=", 1)[0] ?? "", kind);
    } else if (value !== query.get(key) || !isSpelt(body?.[key] ?? value, value)) {
      const isSameFlag = value === "1" && body?.[key] === true && query.get(key) === "1";
      if (!isSameFlag) throw stray(key, "it is given twice, with different values. Send it once");
    }
  }
  for (const pair of search.slice(1).split("&")) {
    if (pair === "if_absent") throw stray(pair, "it has no value. Send if_absent=1");
    const [key = ""] = pair.split("=", 1);
    if (TEXT_KEYS.includes(key)) checkText(pair.slice(key.length + 1), kind);
  }
}

/** An encoder writes `=` as `%3D`, so a bare one in a text was meant as part of the URL. */
function checkText(encoded: string, kind: WriteKind): void {
  if (!/[=&;/?]/.test(encoded)) return;
  const name = kind.findOptionInText(decodeSegment(encoded.replace(/%3D/gi, "_")));
  if (name) throw swallowed(name);
}

/** Options also turn up one level down, as in `{"options": {"ttl": 60}}`. */
function checkMembers(members: object, kind: WriteKind, isTopLevel: boolean): void {
  for (const [key, value] of Object.entries(members)) {
    if (value === null || (isTopLevel && kind.takes.includes(key as Option))) continue;
    // A nested object may have an unrelated `id`.
    if (isTopLevel || key !== "id") checkKey(key, kind);
    if (isTopLevel && typeof value === "object" && !COMMON_KEYS.has(key)) checkMembers(value, kind, false);
  }
}

function checkHeaders({ method, headers }: Call): void {
  const header = CONDITION_HEADERS.find((name) => headers[name] !== undefined);
  if (header) throw stray("condition", `the ${header} header is not read. ${NOTE_WRITE.advice}`);
  if (method === "GET" && (Number(headers["content-length"]) > 0 || headers["transfer-encoding"]))
    throw stray("condition", "the body of a GET is not read. Put options in the query, or use POST");
}

function checkKey(key: string, { takes, advice }: WriteKind): void {
  if (COMMON_KEYS.has(key)) return;
  const meant = resembledOption(key);
  // Only a message has an id. On a note, that key is harmless and may be there to bypass a cache.
  if (meant === undefined || (meant === "id" && !takes.includes("id"))) return;
  throw stray(
    meant,
    `${quote(key)} would be ignored as it was sent. ${advice}, after one ? and joined by a plain &`,
  );
}

function resembledOption(key: string): Option | undefined {
  if (key.length > 40) return undefined;
  const letters = key.toLowerCase().replace(/[^a-z0-9]/g, "");
  if (distance(letters, "ifabsent") <= 2) return "if_absent";
  if (distance(letters, "ifrev") <= 1 || letters === "ifrve" || letters === "iferv") return "if_rev";
  return (
    LOOKALIKES.find(([, pattern]) => pattern.test(letters))?.[0] ??
    (/^if[-_.A-Z[]/.test(key) ? "if" : undefined)
  );
}

function swallowed(name: string): Refusal {
  return stray(
    resembledOption(name) ?? "condition",
    `${quote(name)} is inside the text, where it has no effect. Put it after a plain ?, as in ?a=1&b=2. ` +
      "If it is meant as text, send that percent-encoded in ?value= or ?text=, or in a POST",
  );
}

function stray(field: string, problem: string): Refusal {
  return badField(field, `${problem}. Nothing was changed.`);
}
