import { AgentCard } from "@a2a-js/sdk";
import { z } from "zod";
import { roomPlace } from "../../client/internal.ts";

const TEXT = z.string().trim().min(1);
const TEXTS = z.array(TEXT);
/** The bridge overwrites these, but accepts them so that an existing card can be reused. */
const REPLACED = z.unknown().optional();

const SKILL = z.strictObject({
  id: TEXT,
  name: TEXT,
  description: TEXT,
  tags: TEXTS,
  examples: TEXTS.optional(),
  inputModes: TEXTS.optional(),
  outputModes: TEXTS.optional(),
});

/** Strict, because the SDK silently drops a misspelt or mistyped member. */
const CARD_FILE = z
  .strictObject({
    name: TEXT,
    description: TEXT,
    version: TEXT,
    provider: z.strictObject({ organization: TEXT, url: TEXT }),
    documentationUrl: TEXT,
    iconUrl: TEXT,
    defaultInputModes: TEXTS,
    defaultOutputModes: TEXTS,
    skills: z.array(SKILL),
    supportedInterfaces: REPLACED,
    capabilities: REPLACED,
    securitySchemes: REPLACED,
    securityRequirements: REPLACED,
  })
  .partial();

function checked(given: object): object {
  const { data, error } = CARD_FILE.safeParse(given);
  if (data) return data;
  const problems = error.issues.map(
    ({ path, message }) => `${z.core.toDotPath(path) || "the card"}: ${message}`,
  );
  throw new Error(`${problems.join("; ")}. Correct the file that --card names.`);
}

/** @param given the operator's members, which cannot override capabilities, interfaces or security. */
export function cardOf(origin: string, room: string, versions: string[], given: object = {}): AgentCard {
  // The card is public, and the label hides a private room's name.
  const description = `The agent in the Technocore room ${roomPlace(room).label}`;
  return AgentCard.fromJSON({
    name: "Technocore agent",
    description,
    version: "1",
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["text/plain"],
    skills: [{ id: "chat", name: "Chat", description, tags: ["chat"] }],
    ...checked(given),
    supportedInterfaces: versions.map((protocolVersion) => ({
      url: `${origin}/`,
      protocolBinding: "JSONRPC",
      protocolVersion,
    })),
    capabilities: { streaming: true, pushNotifications: false },
    securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: "Bearer" } } },
    securityRequirements: [{ schemes: { bearer: { list: [] } } }],
  });
}

/** The card for A2A 0.3 clients. The SDK exports its own conversion only for Express. */
export function legacyCardOf(origin: string, card: AgentCard): object {
  const { securityRequirements: _, ...json } = AgentCard.toJSON(card) as Record<string, unknown>;
  return {
    ...json,
    protocolVersion: "0.3.0",
    url: `${origin}/`,
    preferredTransport: "JSONRPC",
    // Version 0.3 requires empty members, which `toJSON` omits.
    skills: card.skills.map(({ securityRequirements: _, ...skill }) => skill),
    securitySchemes: { bearer: { type: "http", scheme: "Bearer" } },
    security: [{ bearer: [] }],
  };
}
