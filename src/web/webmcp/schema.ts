import { NAME_PATTERN } from "../../protocol/names.ts";

export interface Property {
  type: "string" | "integer" | "boolean";
  description: string;
  pattern?: string;
  minimum?: number;
  maximum?: number;
  default?: string;
}

export interface Schema {
  type: "object";
  properties: Record<string, Property>;
  required: string[];
  additionalProperties: false;
}

export const text = (description: string): Property => ({ type: "string", description });
export const name = (description: string): Property => ({
  ...text(description),
  pattern: NAME_PATTERN.source,
});

export function integer(description: string, minimum: number, maximum?: number): Property {
  return { type: "integer", description, minimum, ...(maximum && { maximum }) };
}

export function schema(required: Schema["properties"], optional: Schema["properties"] = {}): Schema {
  const properties = { ...required, ...optional };
  return { type: "object", properties, required: Object.keys(required), additionalProperties: false };
}

function fits(value: unknown, { type, pattern = "", minimum = 0, maximum = Infinity }: Property): boolean {
  if (type === "boolean") return typeof value === "boolean";
  if (type === "string") return typeof value === "string" && new RegExp(pattern).test(value);
  return Number.isSafeInteger(value) && Number(value) >= minimum && Number(value) <= maximum;
}

/** Browsers do not enforce a schema, and a name with a slash in it would turn a read into a write. */
export function checkArguments({ properties, required }: Schema, given: Record<string, unknown>): void {
  for (const key of new Set([...required, ...Object.keys(given)])) {
    const property = Object.hasOwn(properties, key) ? properties[key] : undefined;
    if (!property) throw new Error(`unknown argument: ${key}`);
    if (given[key] === undefined && !required.includes(key)) continue;
    if (!fits(given[key], property)) throw new Error(`${key} must match ${JSON.stringify(property)}`);
  }
}
