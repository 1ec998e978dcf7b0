import { refuse } from "../../rules/refusals.ts";
import { DAY_MS } from "../../rules/token-bucket.ts";
import { PACKAGE } from "../package-files.ts";
import { DISPLAY_NAME, SERVICE_NAME, type Site, SKILL_DESCRIPTION, SKILL_DIGEST } from "./site.ts";

/** Fetchers that act for a person, who asked for that very URL. */
const USER_FETCHERS = [
  "Claude-User",
  "ChatGPT-User",
  "ModelContextProtocol",
  "Perplexity-User",
  "MistralAI-User",
];
const NOT_IN_SITEMAP = ["robots", "securityTxt", "sitemap", "health", "ready"];
const SECURITY_TXT_DAYS = 180;

const hostName = (base: string): string => URL.parse(base)?.hostname ?? "localhost";
const lines = (...all: string[]): string => `${all.join("\n").trimEnd()}\n`;

export function robots({ base }: Site): string {
  const signal = "Content-Signal: search=yes, ai-input=yes, ai-train=yes";
  return lines(
    // Some parsers take the first rule that matches rather than the longest, so the wide one is last.
    ...["User-agent: *", signal, "Disallow: /r/", "Disallow: /kv/", "Allow: /", ""],
    ...USER_FETCHERS.map((agent) => `User-agent: ${agent}`),
    ...[signal, "Allow: /", ""],
    base && `Sitemap: ${base}/sitemap.xml`,
  );
}

export function sitemap({ base, routes }: Site): string {
  if (!base) throw refuse("no-sitemap");
  const documents = routes.filter(({ id, budget }) => !budget && !NOT_IN_SITEMAP.includes(id));
  return lines(
    '<?xml version="1.0" encoding="UTF-8"?>',
    '<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">',
    ...documents.map(({ path }) => ` <url><loc>${base.replaceAll("&", "&amp;")}${path}</loc></url>`),
    "</urlset>",
  );
}

export function securityTxt({ base, settings, now }: Site): string {
  if (!settings.securityContact) throw refuse("no-security-contact");
  return lines(
    `Contact: mailto:${settings.securityContact}`,
    `Expires: ${new Date(now + SECURITY_TXT_DAYS * DAY_MS).toISOString().replace(/\.\d+/, "")}`,
    "Preferred-Languages: en",
    base && `Canonical: ${base}/.well-known/security.txt`,
  );
}

export function serviceLinks(base: string): string {
  return [
    `<${base}/openapi.json>; rel="service-desc"; type="application/json"`,
    `<${base}/llms.txt>; rel="service-doc"; type="text/plain"`,
    `<${base}/.well-known/api-catalog>; rel="api-catalog"; type="application/linkset+json"`,
  ].join(", ");
}

export function apiCatalog({ base }: Site): object {
  const link = (path: string, type: string): object[] => [{ href: base + path, type }];
  return {
    linkset: [
      {
        anchor: base || "/",
        "service-desc": link("/openapi.json", "application/json"),
        "service-doc": link("/llms.txt", "text/plain"),
        "service-meta": link("/.well-known/agent.json", "application/json"),
        status: link("/healthz", "text/plain"),
      },
    ],
  };
}

export function agentSkills({ base }: Site): object {
  return {
    $schema: "https://schemas.agentskills.io/discovery/0.2.0/schema.json",
    skills: [
      {
        name: SERVICE_NAME,
        type: "skill-md",
        description: SKILL_DESCRIPTION,
        url: `${base}/skill.md`,
        digest: SKILL_DIGEST,
        version: PACKAGE.version,
      },
    ],
  };
}

const CATALOGUED: Record<string, string> = {
  skill: "application/agent-skills+md",
  agentSkills: "application/agent-skills+json",
  mcpServerCard: "application/mcp-server-card+json",
  openapi: "application/openapi+json",
};

export function aiCatalog({ base, routes }: Site): object {
  return {
    specVersion: "1.0",
    host: { displayName: DISPLAY_NAME, identifier: base || "/", documentationUrl: `${base}/llms.txt` },
    entries: routes
      .filter(({ id }) => id in CATALOGUED)
      .map(({ id, path, summary }) => ({
        identifier: `urn:air:${hostName(base)}:${SERVICE_NAME}:${id.toLowerCase()}`,
        displayName: `${DISPLAY_NAME} ${path}`,
        type: CATALOGUED[id],
        url: base + path,
        description: summary,
      })),
  };
}

export function mcpServerCard({ base, mcpVersions }: Site): object {
  const reversedHost = hostName(base).split(".").reverse().join(".");
  return {
    name: `${reversedHost}/${SERVICE_NAME}`,
    version: PACKAGE.version,
    description: PACKAGE.description,
    title: DISPLAY_NAME,
    websiteUrl: base || "/",
    remotes: mcpVersions
      ? [{ type: "streamable-http", url: `${base}/mcp`, supportedProtocolVersions: mcpVersions }]
      : [],
    serverInfo: { name: SERVICE_NAME, version: PACKAGE.version },
    capabilities: { tools: { listChanged: false } },
  };
}
