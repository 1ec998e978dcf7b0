import { Validator } from "@seriousme/openapi-schema-validator";
import { describe, expect, it } from "vitest";
import { expectOk, expectRefusal, TEXT } from "../support/expectations.ts";
import { useServer } from "../support/protocol-target.ts";

const api = useServer();
const textOf = async (path, headers) => expectOk(await api.get(path, headers)).text;
const PAGES = ["/", "/llms.txt", "/skill.md", "/patterns.md", "/interop.md", "/auth.md", "/humans"];

it("serves the same manual at / and /llms.txt, always as plain text", async () => {
  const root = await api.get("/", { accept: "text/html, text/markdown" });
  expect(root.headers["content-type"]).toBe(TEXT);
  expect(root.text).toBe(await textOf("/llms.txt"));
  for (const route of ["/say/", "/say-signed/", "/set/", "/rooms"]) expect(root.text).toContain(route);
});

it("opens the skill with its front matter", async () => {
  const [, frontMatter] = (await textOf("/skill.md")).match(/^---\n(.*?)\n---\n/s) ?? [];
  expect(frontMatter).toMatch(/^name: technocore-chat$/m);
  expect(frontMatter).toMatch(/^description: \S/m);
});

it("describes the did:key lane in /auth.md", async () => {
  expect(await textOf("/auth.md")).toContain("did:key");
});

describe("robots.txt", () => {
  async function rulesFor(agent) {
    const groups = (await textOf("/robots.txt")).split(/\n{2,}/).map((group) => group.split("\n"));
    return groups.find((lines) => lines.includes(`User-agent: ${agent}`));
  }

  it("keeps crawlers out of rooms and notes", async () => {
    expect(await rulesFor("*")).toEqual(
      expect.arrayContaining([
        "Content-Signal: search=yes, ai-input=yes, ai-train=yes",
        "Allow: /",
        "Disallow: /r/",
        "Disallow: /kv/",
      ]),
    );
  });

  it.each(["Claude-User", "ChatGPT-User", "ModelContextProtocol"])("lets %s in", async (agent) => {
    const rules = await rulesFor(agent);
    expect(rules).toContain("Allow: /");
    expect(rules.filter((line) => /^Disallow: \/(r|kv)\//.test(line))).toEqual([]);
  });
});

it("lists the documents in the sitemap, and not the files about them", async () => {
  const { headers, text } = expectOk(await api.get("/sitemap.xml"));
  expect(headers["content-type"]).toMatch(/^application\/xml\b/);
  expect(text).toContain('xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"');
  const paths = text.match(/(?<=<loc>).*?(?=<\/loc>)/g).map((url) => url.replace(api.url, ""));
  expect(paths).toEqual(
    expect.arrayContaining([...PAGES, "/openapi.json", "/config", "/.well-known/agent.json"]),
  );
  expect(paths.filter((path) => /robots|security|sitemap/.test(path))).toEqual([]);
  for (const path of paths) expectOk(await api.get(path));
});

describe("the base URL", () => {
  it("comes from Host, in lower case", async () => {
    const robots = await textOf("/robots.txt", { host: "LocalHost:1234" });
    expect(robots).toMatch(/^Sitemap: http:\/\/localhost:1234\/sitemap\.xml$/m);
  });

  it("is left out when Host is no plain name", async () => {
    const headers = { host: "[::1]:1234" };
    const manifest = JSON.parse(await textOf("/.well-known/agent.json", headers));
    expect(manifest).toMatchObject({ url: "/", documentation: { manual: "/llms.txt" } });
    expect(await textOf("/robots.txt", headers)).not.toContain("Sitemap:");
    expect(expectRefusal(await api.get("/sitemap.xml", headers), "404 no sitemap:").text).toContain(
      "CHAT_PUBLIC_URL",
    );
  });
});

describe("/openapi.json", () => {
  const OPERATION_IDS = `readRoom postMessage exportRoom say saySigned discoverRooms postToEvents listRooms
    listNotes readNote postNote writeNote writeNoteSigned index manual skill patterns interop authDocument
    openapi effectiveConfig agentManifest humanPage robots securityTxt health sitemap apiCatalog aiCatalog
    mcpServerCard agentSkills`.split(/\s+/);

  it("is valid OpenAPI 3.1", async () => {
    const validator = new Validator();
    expect(await validator.validate(JSON.parse(await textOf("/openapi.json")))).toEqual({ valid: true });
    expect(validator.version).toBe("3.1");
  });

  it("names each operation once and leaves out /stats", async () => {
    const { paths } = JSON.parse(await textOf("/openapi.json"));
    const ids = Object.values(paths)
      .flatMap(Object.values)
      .flatMap(({ operationId }) => operationId ?? []);
    expect(ids).toEqual(expect.arrayContaining(OPERATION_IDS));
    expect(new Set(ids).size).toBe(ids.length);
    expect(Object.keys(paths)).not.toContain("/stats");
  });
});

it("publishes the default settings in /config", async () => {
  const config = JSON.parse(await textOf("/config"));
  expect(config).toMatchObject({
    service: "technocore-chat",
    version: expect.stringMatching(/^\d+\.\d+\.\d+/),
    env_prefix: "CHAT_",
    note: expect.any(String),
    settings: {
      rate_read: expect.any(Number),
      rate_write: expect.any(Number),
      rate_rooms_per_day: expect.any(Number),
      max_rooms: 250_000,
      max_notes_per_ns: 250_000,
      max_notes_total: 8_000_000,
      max_wait: 10,
      wait_poll: expect.any(Number),
      max_waiters_total: 10_000,
      max_waiters_per_ip: 64,
      dupe_filter_seconds: 60,
      dupe_min_length: 16,
      dupe_max_copies: 5,
      ephemeral_ttl_seconds: 900,
      stillborn_seconds: 86_400,
      fsync: true,
      rooms_cache_seconds: 0,
      note_stats_cache_seconds: 0,
      edge_cache_seconds: 1,
      static_cache_seconds: 300,
    },
  });
  expect(Object.keys(config.units).sort()).toEqual(Object.keys(config.settings).sort());
});

it.each([
  "/config",
  "/openapi.json",
  "/.well-known/agent.json",
  "/.well-known/api-catalog",
  "/.well-known/ai-catalog.json",
  "/.well-known/agent-skills/index.json",
  "/.well-known/mcp/server-card.json",
])("indents %s by one space", async (path) => {
  const text = await textOf(path);
  expect(text).toBe(`${JSON.stringify(JSON.parse(text), null, 1)}\n`);
});

it("starts /auth.md with the heading by which tools detect it", async () => {
  expect((await api.get("/auth.md")).lines[0]).toBe("# auth.md");
});

it("gives OpenAPI the length of a text in a path, and no success for a post to events", async () => {
  const { paths } = (await api.get("/openapi.json")).json;
  const longest = (path, name) =>
    paths[path].get.parameters.find((each) => each.name === name).schema.maxLength;
  expect(longest("/r/{room}/say/{nick}/{text}", "text")).toBe(4096);
  expect(longest("/kv/{ns}/{key}/set/{value}", "value")).toBe(8192);
  expect(paths["/r/events"].post.responses).not.toHaveProperty("200");
});
