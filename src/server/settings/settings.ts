import { z } from "zod";
import { isLoopback } from "../../protocol/hosts.ts";
import { quote } from "../../protocol/text.ts";
import { NO_LIMIT, PROFILES } from "../../rules/limits.ts";
import { snakeCase } from "../../store/columns.ts";
import { StartupError } from "../../store/startup-error.ts";

export interface Setting<Value> {
  default: Value;
  /** Its default under the `public` profile, if that is another. */
  publicDefault?: Value;
  /** It governs something that a public server does not have. */
  isTeamOnly?: true;
  /** What it means, starting with its unit. */
  about: string;
  /** The reason why `/config` hides its value, if it does. */
  withheld?: string;
  /** A bad value is not echoed. */
  isSecret?: boolean;
  /** What a valid value is, for errors. */
  expects: string;
  schema: z.ZodType<Value>;
  fromText(text: string): unknown;
}

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

function numeric(
  value: number,
  about: string,
  { least = 0, most = NO_LIMIT, whole = true } = {},
): Setting<number> {
  const range = most === NO_LIMIT ? `of ${least} or more` : `from ${least} to ${most}`;
  return {
    default: value,
    about,
    expects: `a ${whole ? "whole " : ""}number ${range}`,
    schema: (whole ? z.int() : z.number()).min(least).max(most),
    fromText: (text) => (DECIMAL.test(text) ? Number(text) : text),
  };
}

/** A budget or a cap. 0 turns it off, and becomes the largest value, so that no other code needs a case for it. */
function limit(value: number, about: string, most = NO_LIMIT): Setting<number> {
  const setting = numeric(value, about, { most });
  return { ...setting, schema: setting.schema.transform((given) => given || most) };
}

function choice<const Value extends string>(
  values: readonly [Value, ...Value[]],
  about: string,
): Setting<Value> {
  return {
    default: values[0],
    about,
    expects: values.join(" or "),
    schema: z.enum(values),
    fromText: (given) => given.toLowerCase(),
  };
}

function text(
  value: string,
  about: string,
  expects = "text",
  schema: z.ZodType<string> = z.string(),
): Setting<string> {
  return { default: value, about, expects, schema, fromText: (given) => given };
}

const withheld = <Value>(reason: string, setting: Setting<Value>): Setting<Value> => ({
  ...setting,
  withheld: reason,
});
const inPublic = <Value>(value: Value, setting: Setting<Value>): Setting<Value> => ({
  ...setting,
  publicDefault: value,
});
const teamOnly = <Value>(setting: Setting<Value>): Setting<Value> => ({ ...setting, isTeamOnly: true });
const optional = (schema: z.ZodType<string>): z.ZodType<string> => z.union([z.literal(""), schema]);

const KIB = 1024;
const DAY = 86_400;
/** A century, so that every expiry is a date that can be written down. */
export const LONGEST_RETENTION_SECONDS = 36_500 * DAY;
const RETENTION = { most: LONGEST_RETENTION_SECONDS };
const DEFAULT_MAX_ROOMS = 250_000;
const NOTES_PER_ROOM = 32;
const DEPLOYMENT = "describes the deployment, not the protocol";

const webUrl = z.url({ protocol: /^https?$/ }).regex(/^[!-~]+$/);
const origin = z
  .string()
  .regex(/^[a-z][a-z0-9+.-]*:\/\/[^\s/?#]+\/?$/i)
  .transform((given) => given.toLowerCase().replace(/\/$/, ""));

/** Every setting, once. `rateRead` is the option of `createServer`, and `CHAT_RATE_READ` the variable. */
export const SETTINGS = {
  profile: choice(PROFILES, "team or public: the defaults of the other settings. A store remembers it"),
  host: withheld(
    DEPLOYMENT,
    text("127.0.0.1", "the address to listen on", "a host name or address", z.string().min(1)),
  ),
  port: withheld(DEPLOYMENT, {
    ...numeric(8080, "the port to listen on; 0 picks a free one"),
    expects: "a port from 0 to 65535",
    schema: z.int().min(0).max(65_535),
  }),
  root: withheld(
    DEPLOYMENT,
    text("./data", "the data directory, made at first start", "a path", z.string().min(1)),
  ),
  databaseUrl: withheld("holds a password", {
    ...text("", "a postgres:// URL, to share a store between servers; empty keeps it in the data directory"),
    expects: "a URL such as postgres://user:password@host/database",
    schema: optional(z.string().regex(/^postgres(ql)?:\/\//)),
    isSecret: true,
  }),
  publicUrl: withheld(
    DEPLOYMENT,
    text(
      "",
      "the URL by which callers reach the server, for documents and the Host check",
      "a URL such as https://chat.example.com, without credentials, query or fragment",
      optional(webUrl.regex(/^[^?#@<>"'`]+$/).transform((url) => url.replace(/\/+$/, ""))),
    ),
  ),
  corsOrigins: withheld<string[]>("would tell an attacker which sites may write", {
    default: [],
    about: "origins, comma-separated, whose pages may read and write; * for any",
    expects: "origins such as https://app.example.com, separated by commas, or *",
    schema: z.array(z.union([z.literal("*"), origin])),
    fromText: (given) => given.split(/[\s,]+/).filter(Boolean),
  }),
  clientIpHeader: withheld(
    "would tell an attacker which header to forge",
    text(
      "",
      "the header in which your proxy names the client, such as x-forwarded-for",
      "a header name",
      z
        .string()
        .trim()
        .toLowerCase()
        .regex(/^[\w-]*$/),
    ),
  ),
  trustedHops: withheld(
    DEPLOYMENT,
    numeric(1, "which entry of that header counts, from the right", { least: 1 }),
  ),
  access: withheld(
    "/.well-known/agent.json has it, under auth",
    choice(
      ["open", "token"],
      "open, or token: then rooms and notes take an access token. A store remembers token, which is also the default of a team server that other machines can reach",
    ),
  ),
  adminToken: withheld(
    "a secret",
    text("", "the bearer token for /admin; if empty, one is made in the data directory"),
  ),
  statsToken: withheld("a secret", text("", "the X-Stats-Token for /stats, and a bearer token for /metrics")),
  securityContact: withheld(
    "published in security.txt instead",
    text(
      "",
      "the e-mail address for security.txt, which is 404 without one",
      "an e-mail address",
      optional(z.email()),
    ),
  ),
  debug: withheld(
    DEPLOYMENT,
    numeric(0, "log level: 1 adds budget refusals, 2 storage, 3 each write", { most: 3 }),
  ),

  rateRead: inPublic(120, limit(0, "reads a minute for each client")),
  rateWrite: inPublic(30, limit(0, "writes a minute for each client")),
  rateRoomsPerDay: inPublic(20, limit(0, "new rooms a day for each client")),
  maxWait: inPublic(
    10,
    numeric(300, "seconds that a read may wait; 0 turns waiting off", { most: DAY, whole: false }),
  ),
  maxWaitersTotal: limit(10_000, "reads that may wait at once"),
  maxWaitersPerIp: inPublic(64, limit(0, "reads that may wait at once for each client")),
  dupeFilterSeconds: inPublic(
    60,
    numeric(0, "seconds over which copies of a text count; 0 turns the filter off", { whole: false }),
  ),
  dupeMinLength: numeric(16, "characters below which a text may repeat freely"),
  dupeMaxCopies: limit(5, "copies of one text that a room takes in that time"),

  // The maximum is half of the room ids that the SQLite engine has.
  maxRooms: limit(DEFAULT_MAX_ROOMS, "rooms, private ones included; no store holds over 8000000", 8_000_000),
  maxRoomBytes: inPublic(
    10 * KIB ** 2,
    limit(0, "bytes of records that one room keeps; past it the oldest go"),
  ),
  maxTotalRoomBytes: limit(
    5 * KIB ** 3,
    "bytes in all rooms; past it a team server refuses messages, and a public one trims its largest rooms",
  ),
  maxNotesPerNs: limit(DEFAULT_MAX_ROOMS, "notes in one namespace; by default the room cap"),
  maxNotesTotal: limit(
    NOTES_PER_ROOM * DEFAULT_MAX_ROOMS,
    `notes in all; by default ${NOTES_PER_ROOM} times the room cap`,
  ),
  maxTotalNoteBytes: limit(5 * KIB ** 3, "bytes in all notes"),
  maxNonces: limit(20_000_000, "spent nonces and reaped rooms remembered; past it the oldest go"),

  maxBodyBytes: teamOnly(
    limit(KIB ** 2, "bytes in the body of a message or note; none has over 16777216", 16 * KIB ** 2),
  ),
  maxNames: teamOnly(limit(100_000, "names that are remembered, each with its inbox")),
  maxClaims: teamOnly(limit(100_000, "claims on paths, of all names together")),

  idleSeconds: inPublic(
    7 * DAY,
    numeric(0, "seconds without a write until a room or note goes; 0 is never", RETENTION),
  ),
  stillbornSeconds: inPublic(
    DAY,
    numeric(0, "the same for a room with one message; 0 leaves it to the idle time", RETENTION),
  ),
  ephemeralTtlSeconds: numeric(900, "seconds that a record of an e- room lasts; 0 is for ever", RETENTION),
  nonceRetentionSeconds: inPublic(
    365 * DAY,
    numeric(0, "seconds that a last nonce is remembered; 0 is for ever", RETENTION),
  ),

  edgeCacheSeconds: numeric(1, "seconds that a shared cache may keep a read; 0 forbids it"),
  staticCacheSeconds: numeric(300, "seconds that a shared cache may keep a document; 0 forbids it"),
};

export type Settings = { [Name in keyof typeof SETTINGS]: (typeof SETTINGS)[Name]["default"] };

/** Python server variables that have no effect here. The protocol has `/config` list them, with these values. */
export const INERT_VARIABLES: Record<string, boolean | number | undefined> = {
  CHAT_FSYNC: true,
  CHAT_WAIT_POLL: 0,
  CHAT_ROOMS_CACHE_SECONDS: 0,
  CHAT_NOTE_STATS_CACHE_SECONDS: 0,
  CHAT_STATS_CACHE_SECONDS: undefined,
};

export const VARIABLE_PREFIX = "CHAT_";

export const variableOf = (name: string): string => VARIABLE_PREFIX + snakeCase(name).toUpperCase();

export const SETTING_LIST = Object.entries(SETTINGS).map(([name, setting]: [string, Setting<unknown>]) => ({
  ...setting,
  name: name as keyof Settings,
  variable: variableOf(name),
}));

/** @param label how the user spelled the setting, for the error. */
export function checkSetting(setting: Setting<unknown>, value: unknown, label: string): unknown {
  const checked = setting.schema.safeParse(value);
  if (checked.success) return checked.data;
  throw new StartupError(
    `${label} must be ${setting.expects}${setting.isSecret ? "" : `, not ${quote(String(value))}`}.`,
  );
}

/** Whether other machines can reach the server, because it listens beyond loopback or has a proxy in front. */
export function isExposed({ host, publicUrl, clientIpHeader }: Settings): boolean {
  return !isLoopback(host) || publicUrl !== "" || clientIpHeader !== "";
}

export function resolveSettings(given: Partial<Settings>): Settings {
  const unknown = Object.keys(given).find((name) => !Object.hasOwn(SETTINGS, name));
  if (unknown) throw new StartupError(`there is no setting ${quote(unknown)}.`);
  const isPublic = given.profile === "public";
  const settings = Object.fromEntries(
    SETTING_LIST.map((each) => {
      const value = given[each.name] ?? (isPublic ? each.publicDefault : undefined) ?? each.default;
      return [each.name, checkSetting(each, value, each.name)];
    }),
  ) as Settings;

  if (given.access === undefined && !isPublic && isExposed(settings)) settings.access = "token";
  // Every room can have a topic, an owner and an allow-list, so the note caps follow the room cap.
  if (given.maxNotesPerNs === undefined) settings.maxNotesPerNs = settings.maxRooms;
  if (given.maxNotesTotal === undefined) settings.maxNotesTotal = NOTES_PER_ROOM * settings.maxRooms;
  // Single-message rooms never outlast idle ones, and an explicit idle time of 0 keeps them too.
  // The team profile's default of 0 is exempt, so that it does not cancel a value that the operator set.
  if (settings.idleSeconds > 0 || given.idleSeconds !== undefined)
    settings.stillbornSeconds = Math.min(settings.stillbornSeconds, settings.idleSeconds);
  return settings;
}
