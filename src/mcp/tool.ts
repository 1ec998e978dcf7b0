import type { Tool as ListedTool } from "@modelcontextprotocol/server";
import { z } from "zod";
import type { Connection, Mailbox } from "../client/internal.ts";
import { DID_PATTERN } from "../protocol/did.ts";
import { NAME_PATTERN } from "../protocol/names.ts";
import { SIGNATURE_PATTERN } from "../protocol/signing.ts";

export interface Agent extends Connection {
  nick: string;
  /** Set only with --key, so that an agent without a key cannot read the user's default mailbox. */
  loadMailbox?: (() => Mailbox) | undefined;
}

/** The agent during one tool call, whose cancellation aborts `signal`. */
export type Call = Agent & { signal: AbortSignal };

export interface Tool {
  listing: ListedTool;
  call(args: unknown, call: Call): Promise<string>;
}

const HINTS = {
  reads: { readOnlyHint: true, openWorldHint: true },
  local: { readOnlyHint: true, openWorldHint: false },
  adds: { readOnlyHint: false, destructiveHint: false, idempotentHint: false, openWorldHint: true },
  replaces: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
};

/** Hosts often send `null` for an argument that they leave out. */
export const optional = <Value>(schema: z.ZodType<Value>, about?: string): z.ZodType<Value | undefined> => {
  const nullable = schema.nullish();
  return (about ? nullable.describe(about) : nullable).transform((value) => value ?? undefined);
};

export const name = z.string().regex(NAME_PATTERN);
export const did = z.string().regex(DID_PATTERN);

/** A signature that the caller made elsewhere. A nonce too long for a double reaches here as its digits. */
export const SIGNED_ELSEWHERE = {
  did: optional(did),
  sig: optional(z.string().regex(SIGNATURE_PATTERN)),
  nonce: optional(z.union([z.int(), z.string()]).transform(String)),
};

export function defineTool<Shape extends z.ZodRawShape>(
  toolName: string,
  hint: keyof typeof HINTS,
  description: string,
  shape: Shape,
  run: (args: z.output<z.ZodObject<Shape>>, call: Call) => Promise<string> | string,
): Tool {
  // Unknown arguments are refused, because ignoring a misspelt condition would overwrite a note.
  const schema = z.strictObject(shape);
  const inputSchema = JSON.parse(JSON.stringify(z.toJSONSchema(schema, { io: "input" })), compact);
  return {
    listing: { name: toolName, description, inputSchema, annotations: HINTS[hint] },
    async call(args, call) {
      const parsed = schema.safeParse(args ?? {});
      if (parsed.success) return run(parsed.data, call);
      const problems = parsed.error.issues.map(({ path, message }) => [...path, message].join(": "));
      throw new Error(
        `bad arguments for ${toolName}: ${problems.join("; ")}. It takes ${Object.keys(shape).join(", ") || "none"}.`,
      );
    },
  };
}

/** A JSON reviver that shortens a schema, since the tool list takes space in every agent's context. */
function compact(key: string, value: unknown): unknown {
  if (
    key === "$schema" ||
    key === "additionalProperties" ||
    Math.abs(Number(value)) === Number.MAX_SAFE_INTEGER
  )
    return undefined;
  const { anyOf, ...rest } = (value ?? {}) as { anyOf?: { type: string | string[]; enum?: string[] }[] };
  if (!anyOf) return value;
  const merged = Object.assign({}, ...anyOf, rest, { type: anyOf.flatMap(({ type }) => type) });
  return merged.enum ? { ...merged, enum: [...merged.enum, null] } : merged;
}
