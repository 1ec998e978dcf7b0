import ipaddr from "ipaddr.js";
import { z } from "zod";
import { type AuditJson, type ControlsJson, MAX_REDACTIONS } from "../../protocol/admin.ts";
import { isDid } from "../../protocol/did.ts";
import { NAME_PATTERN } from "../../protocol/names.ts";
import { formatExpiry, formatTimestamp } from "../../protocol/record.ts";
import { NO_LIMIT } from "../../rules/limits.ts";
import type { AdminActionName, AdminArguments } from "../../rules/operator/admin.ts";
import { badField } from "../../rules/refusals.ts";
import { hashToken } from "../access/access.ts";
import { JSON_TYPE, jsonReply } from "../http/reply.ts";
import { readInteger, readLimit } from "../parameters/lenient.ts";
import type { Call, Route, Service } from "../service.ts";
import { LONGEST_RETENTION_SECONDS } from "../settings/settings.ts";
import { newToken } from "./credentials.ts";

const name = z.string().regex(NAME_PATTERN, `must match /${NAME_PATTERN.source}/`);
const did = z.string().refine(isDid, "must be an Ed25519 did:key");
/** A budget or a cap. `null` means the server's setting, and 0 means no limit. */
const limit = z
  .int()
  .min(0)
  .transform((given) => given || NO_LIMIT)
  .nullable()
  .default(null);
const asGiven = (stored: number | null): number | null => (stored === NO_LIMIT ? 0 : stored);
const inRoom = z.strictObject({ room: name });
const recordId = inRoom.extend({ seq: z.int().min(1) });
const recordList = z.strictObject({ records: z.array(recordId).min(1).max(MAX_REDACTIONS) });

/** A DID, or an address range in canonical form so that an unban matches it. An IPv6 address means its /64. */
const banTarget = z.string().transform((text, context) => {
  if (isDid(text)) return text;
  const [host = "", bits, ...rest] = text.split("/");
  if (ipaddr.IPv4.isValidFourPartDecimal(host) || ipaddr.IPv6.isValid(host)) {
    const address = ipaddr.process(host);
    const [family, usualBits] = address.kind() === "ipv4" ? [ipaddr.IPv4, 32] : [ipaddr.IPv6, 64];
    const range = `${address}/${bits ?? usualBits}`;
    if (rest.length === 0 && ipaddr.isValidCIDR(range))
      return `${family.networkAddressFromCIDR(range)}/${Number(bits ?? usualBits)}`;
  }
  context.addIssue({
    code: "custom",
    message: "must be a did:key, an IP address or a range such as 203.0.113.0/24",
  });
  return z.NEVER;
});

function route(
  method: Route["method"],
  action: string,
  summary: string,
  answer: (call: Call, service: Service) => Promise<object>,
): Route {
  const handle: Route["handle"] = async (call, service) => jsonReply(await answer(call, service), "never");
  const path = `/admin/${action}`;
  return { id: action, method, path, summary, types: [JSON_TYPE], audience: "admin", handle };
}

function parseArguments<Arguments>(body: object, schema: z.ZodType<Arguments>): Arguments {
  const parsed = schema.safeParse(body);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw badField(issue?.path.join(".") || "body", `${issue?.message.slice(0, 200)}.`);
}

function action<Name extends AdminActionName>(
  kind: Name,
  summary: string,
  schema: z.ZodType<AdminArguments<Name>> | ((body: object) => z.ZodType<AdminArguments<Name>>),
): Route {
  return route("POST", kind, summary, async (call, { store }) => {
    const body = await call.readBody();
    const args = parseArguments(body, typeof schema === "function" ? schema(body) : schema);
    return { ...args, ...(await store.write({ kind: "admin", action: kind, args })) };
  });
}

const newTokenSchema = z.strictObject({
  name,
  read_only: z.boolean().default(false),
  rate_read: limit,
  rate_write: limit,
  rate_rooms_per_day: limit,
});

async function createToken(call: Call, { store }: Service): Promise<object> {
  const given = parseArguments(await call.readBody(), newTokenSchema);
  const secret = newToken();
  const args: AdminArguments<"create-token"> = {
    name: given.name,
    token: {
      hash: hashToken(secret),
      readOnly: given.read_only ? 1 : 0,
      rateRead: given.rate_read,
      rateWrite: given.rate_write,
      rateRoomsPerDay: given.rate_rooms_per_day,
    },
  };
  await store.write({ kind: "admin", action: "create-token", args });
  return { name: given.name, token: secret };
}

async function deleteRoom(call: Call, { store }: Service): Promise<object> {
  const args = parseArguments(await call.readBody(), inRoom);
  // The count drops on every pass, so the loop ends even if writers keep filling the room.
  let slicesLeft = Number.POSITIVE_INFINITY;
  while (slicesLeft > 0)
    slicesLeft = Math.min(slicesLeft - 1, await store.write({ kind: "drop-slice", room: args.room }));
  return { ...args, ...(await store.write({ kind: "admin", action: "delete-room", args })) };
}

async function rotateToken(call: Call, { store }: Service): Promise<object> {
  const given = parseArguments(await call.readBody(), z.strictObject({ name }));
  const secret = newToken();
  await store.write({ kind: "admin", action: "rotate-token", args: { ...given, hash: hashToken(secret) } });
  return { ...given, token: secret };
}

async function listControls(_: Call, { store }: Service): Promise<ControlsJson> {
  const { tokens, bans, policies } = store.controls;
  const uses = await store.team.tokenUses();
  return {
    tokens: Array.from(tokens, ([name, token]) => ({
      name,
      created: formatTimestamp(token.createdAt),
      last_used: formatExpiry(uses.get(name) ?? Number.NaN),
      read_only: token.readOnly === 1,
      rate_read: asGiven(token.rateRead),
      rate_write: asGiven(token.rateWrite),
      rate_rooms_per_day: asGiven(token.rateRoomsPerDay),
    })),
    bans: Array.from(bans, ([target, { createdAt }]) => ({ target, created: formatTimestamp(createdAt) })),
    rooms: Array.from(policies, ([room, policy]) => ({
      room,
      frozen: policy.frozen === 1,
      idle_seconds: policy.idleSeconds,
      max_bytes: asGiven(policy.maxBytes),
    })),
  };
}

async function readAudit({ query }: Call, { store }: Service): Promise<AuditJson> {
  const before = Math.min(readInteger(query, "before") ?? Number.MAX_SAFE_INTEGER, Number.MAX_SAFE_INTEGER);
  const entries = (await store.queries.audit(before, readLimit(query))).reverse();
  return {
    entries: entries.map(({ id, at, json }) => ({ id, ts: formatTimestamp(at), ...JSON.parse(json) })),
  };
}

export const ADMIN_ROUTES: Route[] = [
  route("GET", "controls", "tokens, bans and room policies", listControls),
  route("GET", "audit", "the newest entries of the audit log; takes before and limit", readAudit),
  route("POST", "create-token", "{name, read_only, rate_read, rate_write, rate_rooms_per_day}", createToken),
  route("POST", "rotate-token", "{name}", rotateToken),
  action("revoke-token", "{name}", z.strictObject({ name })),
  action("ban", "{target}", z.strictObject({ target: banTarget })),
  action("unban", "{target}", z.strictObject({ target: banTarget })),
  // A union of the two forms could not say which field is wrong.
  action("redact", "{room, seq}, or {records} with a list of them", (body) =>
    "records" in body ? recordList : recordId,
  ),
  route("POST", "delete-room", "{room}", deleteRoom),
  action("delete-note", "{ns, key}", z.strictObject({ ns: name, key: name })),
  action("freeze", "{room}", inRoom),
  action("unfreeze", "{room}", inRoom),
  action("set-owner", "{room, did}; a null did removes the owner", inRoom.extend({ did: did.nullable() })),
  action(
    "set-retention",
    "{room, idle_seconds, max_bytes}; null is the server's setting",
    inRoom
      .extend({
        idle_seconds: z.int().min(0).max(LONGEST_RETENTION_SECONDS).nullable().default(null),
        max_bytes: limit,
      })
      .transform(({ room, idle_seconds, max_bytes }) => ({
        room,
        idleSeconds: idle_seconds,
        maxBytes: max_bytes,
      })),
  ),
];
