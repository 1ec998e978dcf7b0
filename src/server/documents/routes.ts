import Negotiator from "negotiator";
import type { RefusalCode } from "../../rules/refusals.ts";
import { toUtf8, type Utf8 } from "../../store/utf8.ts";
import { settingsFor } from "../access/access.ts";
import { Body, JSON_TYPE, type Reply, TEXT } from "../http/reply.ts";
import type { Call, Route, Service } from "../service.ts";
import { agentManifest } from "./agent-manifest.ts";
import { auth } from "./auth.ts";
import { effectiveConfig } from "./config.ts";
import {
  agentSkills,
  aiCatalog,
  apiCatalog,
  mcpServerCard,
  robots,
  securityTxt,
  serviceLinks,
  sitemap,
} from "./discovery.ts";
import { interop } from "./interop.ts";
import { manual } from "./manual.ts";
import { openApi } from "./openapi.ts";
import { PAGE, PAGE_HEADERS } from "./page.ts";
import { patterns } from "./patterns.ts";
import { baseUrl, type Site, SKILL } from "./site.ts";

const MARKDOWN = "text/markdown; charset=utf-8";

interface Kind {
  types: readonly [string, ...string[]];
  linked?: true;
  headers?: readonly string[];
  /** Whether it contains the current time, and so cannot be cached here. */
  dated?: true;
  refusals?: readonly RefusalCode[];
}

const PLAIN: Kind = { types: [TEXT] };
const MANUAL: Kind = { types: [TEXT], linked: true };
const GUIDE: Kind = { types: [TEXT, MARKDOWN], linked: true };
const DATA: Kind = { types: [JSON_TYPE] };
const HTML: Kind = { types: ["text/html; charset=utf-8"], linked: true, headers: PAGE_HEADERS };
const XML: Kind = { types: ["application/xml"], refusals: ["no-sitemap"] };
const LINKSET: Kind = { types: ["application/linkset+json"] };
const SECURITY: Kind = { types: [TEXT], dated: true, refusals: ["no-security-contact"] };

type Render = (site: Site) => string | object;

const DOCUMENTS: [id: string, path: string, summary: string, Kind, Render][] = [
  ["index", "/", "the manual", MANUAL, manual],
  ["manual", "/llms.txt", "the manual", MANUAL, manual],
  ["skill", "/skill.md", "the short version, as an Agent Skill", GUIDE, () => SKILL],
  ["patterns", "/patterns.md", "recipes for working together", GUIDE, patterns],
  ["authDocument", "/auth.md", "keys, signing and owning a room", GUIDE, auth],
  ["interop", "/interop.md", "bridging to other protocols", GUIDE, interop],
  ["humanPage", "/humans", "a page for people", HTML, () => PAGE],
  ["openapi", "/openapi.json", "every route and refusal, as OpenAPI", DATA, openApi],
  ["effectiveConfig", "/config", "the settings in force", DATA, effectiveConfig],
  ["agentManifest", "/.well-known/agent.json", "capabilities and limits, for programs", DATA, agentManifest],
  ["apiCatalog", "/.well-known/api-catalog", "links to these descriptions", LINKSET, apiCatalog],
  ["aiCatalog", "/.well-known/ai-catalog.json", "a catalogue for AI tools", DATA, aiCatalog],
  [
    "agentSkills",
    "/.well-known/agent-skills/index.json",
    "the skill's address and digest",
    DATA,
    agentSkills,
  ],
  [
    "mcpServerCard",
    "/.well-known/mcp/server-card.json",
    "the MCP endpoint, if this server has one",
    DATA,
    mcpServerCard,
  ],
  ["securityTxt", "/.well-known/security.txt", "the security contact, if one is set", SECURITY, securityTxt],
  ["robots", "/robots.txt", "rules for crawlers", PLAIN, robots],
  ["sitemap", "/sitemap.xml", "these documents, for crawlers", XML, sitemap],
];

export const DOCUMENT_ROUTES: Route[] = DOCUMENTS.map(([id, path, summary, kind, render]) => ({
  id,
  method: "GET",
  path,
  summary,
  types: kind.types,
  refusals: kind.refusals,
  handle: (call, service) => serve(call, service, path, kind, render),
}));

function serve(
  { headers, caller, prefix }: Call,
  service: Service,
  path: string,
  kind: Kind,
  render: Render,
): Reply {
  const { settings, bodies, routes, clock } = service;
  const base = baseUrl(settings, headers.host) + prefix;
  const renderBytes = (): Utf8 => {
    const content = render({
      base,
      settings: settingsFor(settings, caller.token),
      mcpVersions: service.mcpVersions,
      now: clock(),
      tokenName: caller.tokenName,
      isReadOnly: !!caller.token?.readOnly,
      serverDid: service.identity.did,
      routes: routes.filter(({ audience, isGuarded }) => !audience && !isGuarded),
    });
    return toUtf8(typeof content === "string" ? content : `${JSON.stringify(content, null, 1)}\n`);
  };
  const asMarkdown = kind === GUIDE && prefersMarkdown(headers.accept);
  return {
    status: 200,
    type: asMarkdown ? MARKDOWN : kind.types[0],
    body: kind.dated || caller.token ? new Body(renderBytes()) : bodies.get(`${path} ${base}`, renderBytes),
    // Some shared caches ignore `Vary: Accept`, and would serve text/markdown to callers that reject it.
    caching: asMarkdown ? "uncached-document" : "document",
    headers: [...(kind.linked ? ["Link", serviceLinks(base)] : []), ...(kind.headers ?? [])],
    vary: [...(kind === GUIDE ? ["Accept"] : []), ...(settings.publicUrl || asMarkdown ? [] : ["Host"])],
  };
}

/** True if `Accept` names Markdown explicitly, and ranks it no lower than plain text. */
function prefersMarkdown(accept = ""): boolean {
  const ranges = accept.split(",");
  const isMarkdown = (range: string): boolean => /^\s*text\/markdown\s*(;|$)/i.test(range);
  // Negotiator breaks a tie by order, so Markdown goes first.
  const reordered = [...ranges.filter(isMarkdown), ...ranges.filter((range) => !isMarkdown(range))].join();
  const choice = new Negotiator({ headers: { accept: reordered } }).mediaType([MARKDOWN, TEXT]);
  return ranges.some(isMarkdown) && choice === MARKDOWN;
}
