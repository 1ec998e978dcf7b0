import type { Tool as ListedTool } from "@modelcontextprotocol/server";
import { z } from "zod";
import type { Call } from "./agent.ts";
import { convertArguments } from "./arguments.ts";

export interface Tool {
  listing: ListedTool;
  call(args: Record<string, unknown> | undefined, call: Call): Promise<string>;
}

const HINTS = {
  reads: { readOnlyHint: true, openWorldHint: true },
  local: { readOnlyHint: true, openWorldHint: false },
  adds: { readOnlyHint: false, destructiveHint: false, idempotentHint: false, openWorldHint: true },
  replaces: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
};
/** What the MCP specification assumes of a tool that gives no hints. */
const DEFAULT_HINTS: Record<string, boolean> = HINTS.replaces;

/** The tool list takes space in every agent's context, so it leaves out what only the check needs. */
const UNLISTED = ["$schema", "additionalProperties", "minimum", "maximum"];

export function defineTool<Shape extends z.ZodRawShape>(
  toolName: string,
  hint: keyof typeof HINTS,
  description: string,
  shape: Shape,
  run: (args: z.output<z.ZodObject<Shape>>, call: Call) => Promise<string> | string,
): Tool {
  // Unknown arguments are refused, because ignoring a misspelt condition would overwrite a note.
  const schema = z.strictObject(shape);
  const inputSchema = JSON.parse(JSON.stringify(z.toJSONSchema(schema, { io: "input" })), (key, value) =>
    UNLISTED.includes(key) ? undefined : value,
  );
  return {
    listing: { name: toolName, description, inputSchema, annotations: HINTS[hint] },
    async call(args, call) {
      const parsed = schema.safeParse(convertArguments(args ?? {}, inputSchema.properties));
      if (parsed.success) return run(parsed.data, call);
      const problems = parsed.error.issues.map(({ path, message }) => [...path, message].join(": "));
      throw new Error(
        `bad arguments for ${toolName}: ${problems.join("; ")}. It takes ${Object.keys(shape).join(", ") || "none"}.`,
      );
    },
  };
}

/**
 * The same tool, listed without the patterns of its arguments and without hints that have their default value.
 * @param unlisted arguments that the list leaves out. They still work.
 */
export function briefly(tool: Tool, description = tool.listing.description, unlisted: string[] = []): Tool {
  const listing = JSON.parse(JSON.stringify({ ...tool.listing, description }), (key, value) =>
    key === "pattern" || unlisted.includes(key) || DEFAULT_HINTS[key] === value ? undefined : value,
  );
  return { ...tool, listing };
}
