import { z } from "zod";
import { REPLIES, TEAM_REPLIES } from "../../protocol/shapes.ts";
import { BODIES, TEAM_BODIES } from "./parameters.ts";

const COMMON = { ...BODIES, ...REPLIES };
const WITH_TEAM = { ...COMMON, ...TEAM_BODIES, ...TEAM_REPLIES };

export type SchemaName = keyof typeof WITH_TEAM;

const uri = (name: string): string => `#/components/schemas/${name}`;
export const schemaRef = (name: SchemaName): object => ({ $ref: uri(name) });

const OPTIONS: z.core.ToJSONSchemaParams = {
  // An output schema would forbid unknown members, and replies may gain members.
  io: "input",
  override({ jsonSchema }) {
    if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
  },
};

export function describeParameter(parameter: z.ZodType): object {
  const { $schema, description, ...schema } = z.toJSONSchema(parameter, OPTIONS);
  return { description, schema };
}

export function componentSchemas(isTeam: boolean): object {
  const registry = z.registry<{ id: string }>();
  for (const [id, shape] of Object.entries(isTeam ? WITH_TEAM : COMMON))
    registry.add(shape as z.ZodType, { id });
  const { schemas } = z.toJSONSchema(registry, { ...OPTIONS, uri });
  return Object.fromEntries(Object.entries(schemas).map(([id, { $schema, $id, ...schema }]) => [id, schema]));
}
