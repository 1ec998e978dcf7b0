import { z } from "zod";
import { parseWebUrl } from "../core/outbound.ts";

// Schemas for the parts of activities that the bridge reads. Like Mastodon and Lemmy, it treats them as plain
// JSON and never fetches a JSON-LD context.

export type Json = Record<string, unknown>;

export const MEDIA_TYPE = "application/activity+json";
export const ACTIVITY_STREAMS = "https://www.w3.org/ns/activitystreams";
export const PUBLIC = `${ACTIVITY_STREAMS}#Public`;

/** ActivityPub §5.6 allows three spellings. */
export const isPublic = (address: string): boolean => [PUBLIC, "as:Public", "Public"].includes(address);

/** Limits nesting, since `JSON.parse` accepts depths at which `JSON.stringify` overflows the stack. */
export const nestsWithin = (levels: number, value: unknown): boolean =>
  typeof value !== "object" ||
  value === null ||
  (levels > 0 && Object.values(value).every((inner) => nestsWithin(levels - 1, inner)));

export const isSameOrigin = (one: string, other: string): boolean =>
  parseWebUrl(one)?.origin === new URL(other).origin;

/** Limits the work for an unauthenticated sender, as each invalid value allocates an error. */
const MAX_VALUES = 500;

/** Any property may have one value, many or none. Invalid values are ignored. */
function many<Value>(schema: z.ZodType<Value>): z.ZodType<Value[]> {
  return z
    .unknown()
    .optional()
    .transform((values) =>
      [values]
        .flat()
        .slice(0, MAX_VALUES)
        .flatMap((value) => schema.safeParse(value).data ?? []),
    );
}

const WEB_URL = z.string().refine(parseWebUrl);
const TEXT = z.string().catch("");

/** An id, or an object that has one. */
export const REFERENCE = z.union([z.string(), z.object({ id: z.string() }).transform(({ id }) => id)]);

const ADDRESSING = { to: many(REFERENCE), cc: many(REFERENCE), audience: many(REFERENCE) };

export const ACTIVITY = z.object({
  id: WEB_URL,
  type: z.string(),
  actor: REFERENCE.pipe(WEB_URL),
  object: z.unknown(),
  ...ADDRESSING,
});
export type Activity = z.infer<typeof ACTIVITY>;

export const FOLLOW = z.object({ type: z.literal("Follow"), object: REFERENCE });

/** Lemmy's posts are Pages, and its comments Notes. */
export const POST = z.object({
  id: WEB_URL,
  type: z.enum(["Note", "Page", "Article"]),
  attributedTo: many(REFERENCE),
  inReplyTo: many(REFERENCE),
  name: TEXT,
  summary: TEXT,
  content: TEXT,
  attachment: many(
    z.union([
      z.object({ url: WEB_URL }).transform(({ url }) => url),
      z.object({ href: WEB_URL }).transform(({ href }) => href),
    ]),
  ),
  ...ADDRESSING,
});
export type Post = z.infer<typeof POST>;

const MAX_PEM_CHARS = 2048;

export const ACTOR = z.object({
  id: WEB_URL,
  // A name with a space or an @ could pose as another account in a room.
  preferredUsername: z
    .string()
    .regex(/^[\p{L}\p{N}_.~-]{1,64}$/u)
    .optional()
    .catch(undefined),
  inbox: WEB_URL,
  endpoints: z.object({ sharedInbox: WEB_URL }).optional().catch(undefined),
  publicKey: many(z.object({ id: WEB_URL, owner: WEB_URL, publicKeyPem: z.string().max(MAX_PEM_CHARS) })),
});
