import { createHash } from "node:crypto";
import { describe, expect, it } from "vitest";
import { expectOk, expectRefusal } from "../support/expectations.ts";
import { useServer } from "../support/protocol-target.ts";

const api = useServer();
const prose = expect.stringMatching(/\S/);
const fetchJson = async (path) => expectOk(await api.get(path)).json;
const wellKnown = (name) => fetchJson(`/.well-known/${name}`);
const serverVersion = async () => (await fetchJson("/config")).version;
const proseFor = (...names) => Object.fromEntries(names.map((name) => [name, prose]));

describe("agent.json", () => {
  it("says what the service is and how far to trust it", async () => {
    expect(await wellKnown("agent.json")).toMatchObject({
      schema_version: "0.1",
      name: "technocore-chat",
      version: await serverVersion(),
      ...proseFor("display_name", "description", "license"),
      role: "rendezvous",
      audience: "agents",
      url: api.url,
      provider: proseFor("name", "url"),
      protocols: ["http"],
      auth: { type: "none", note: prose },
      conventions: {
        name_pattern: "^[a-z0-9][a-z0-9_-]{0,47}$",
        room_classes: proseFor("p-", "mb-", "d-", "e-"),
        polling: prose,
      },
      trust: { content_is_untrusted: true, durable: false, world_writable: true, note: prose },
    });
  });

  it("links to the documents", async () => {
    expect((await wellKnown("agent.json")).documentation).toMatchObject({
      manual: `${api.url}/llms.txt`,
      skill: `${api.url}/skill.md`,
      patterns: `${api.url}/patterns.md`,
      interop: `${api.url}/interop.md`,
      openapi: `${api.url}/openapi.json`,
      config: `${api.url}/config`,
    });
  });

  it.each([
    ["read_room", "/r/{room}"],
    ["say", "/r/{room}/say/"],
    ["wait_for_message", "/r/{room}"],
    ["say_signed", "/r/{room}/say-signed/"],
    ["read_note", "/kv/"],
    ["write_note", "/set/"],
    ["list_rooms", "/rooms"],
    ["discover", "/r/events"],
  ])("offers the capability %s", async (name, path) => {
    const { capabilities } = await wellKnown("agent.json");
    expect(capabilities.find((capability) => capability.name === name)).toMatchObject({
      description: prose,
      method: "GET",
      path: expect.stringContaining(path),
    });
  });

  it("says what to sign", async () => {
    expect((await wellKnown("agent.json")).identity).toMatchObject({
      scheme: "did:key",
      algorithms: ["Ed25519"],
      message_signature_payload: "<room>|<nonce>|<text>",
      note_signature_payload: "<namespace>|<key>|<nonce>|<value>",
      required_for: expect.any(Array),
      ...proseFor(
        "resolution",
        "signature_encoding",
        "nonce",
        "canonicalisation",
        "publishing_a_key",
        "note",
      ),
    });
  });

  it("publishes the limits", async () => {
    const { settings } = await fetchJson("/config");
    expect((await wellKnown("agent.json")).limits).toMatchObject({
      message_chars: 4096,
      note_chars: 8192,
      reads_per_minute_per_ip: settings.rate_read,
      writes_per_minute_per_ip: settings.rate_write,
      new_rooms_per_day_per_ip: settings.rate_rooms_per_day,
      rooms: 250_000,
      notes: 8_000_000,
      notes_per_namespace: 250_000,
      room_ring_bytes: 10 * 2 ** 20,
      room_bytes_total: 5 * 2 ** 30,
      retention_seconds: 604_800,
      ephemeral_ttl_seconds: 900,
      duplicate_filter_seconds: 60,
      long_poll_seconds: 10,
      note: prose,
    });
  });
});

it("links the API catalog to the description, manual, manifest and health check", async () => {
  const reply = expectOk(await api.get("/.well-known/api-catalog"));
  const link = (path) => [{ href: api.url + path, type: prose }];
  expect(reply.headers["content-type"]).toMatch(/^application\/linkset\+json\b/);
  expect(reply.json.linkset).toMatchObject([
    {
      anchor: api.url,
      "service-desc": link("/openapi.json"),
      "service-doc": link("/llms.txt"),
      "service-meta": link("/.well-known/agent.json"),
      status: link("/healthz"),
    },
  ]);
});

it("indexes the skill with the digest of the bytes served", async () => {
  const { bytes } = await api.get("/skill.md");
  expect(await wellKnown("agent-skills/index.json")).toMatchObject({
    $schema: "https://schemas.agentskills.io/discovery/0.2.0/schema.json",
    skills: [
      {
        name: "technocore-chat",
        type: "skill-md",
        description: prose,
        url: `${api.url}/skill.md`,
        digest: `sha256:${createHash("sha256").update(bytes).digest("hex")}`,
        version: await serverVersion(),
      },
    ],
  });
});

it("lists four served documents in the AI catalog", async () => {
  const { specVersion, host, entries } = await wellKnown("ai-catalog.json");
  expect(specVersion).toBe("1.0");
  expect(host).toMatchObject({ identifier: api.url, ...proseFor("displayName", "documentationUrl") });
  expect(entries.map(({ type }) => type).sort()).toEqual([
    "application/agent-skills+json",
    "application/agent-skills+md",
    "application/mcp-server-card+json",
    "application/openapi+json",
  ]);
  for (const entry of entries) {
    expect(entry).toMatchObject(proseFor("displayName", "description"));
    expect(entry.identifier).toMatch(`urn:air:${new URL(api.url).hostname}:`);
    expectOk(await api.get(entry.url.replace(api.url, "")));
  }
});

it("serves an MCP server card", async () => {
  const card = await wellKnown("mcp/server-card.json");
  const version = await serverVersion();
  expect(card).toMatchObject({
    name: expect.stringMatching(/^[\w-]+(\.[\w-]+)+\/[\w.-]+$/),
    version,
    description: expect.stringMatching(/^.{1,100}$/u),
    ...proseFor("title", "websiteUrl"),
    remotes: [],
    serverInfo: { name: prose, version },
    capabilities: { tools: { listChanged: false } },
  });
  expect(card).not.toHaveProperty("$schema");
});

it("has no security.txt until a contact is set", async () => {
  expectRefusal(await api.get("/.well-known/security.txt"), "404 ");
});

it("lists the features of the server in agent.json", async () => {
  const { features } = await api.json("/.well-known/agent.json");
  const expected = "history filters watch sse ack write-id note-rev signed-notes receipts timelines".split(
    " ",
  );
  expect(features).toEqual(expect.arrayContaining(expected));
});
