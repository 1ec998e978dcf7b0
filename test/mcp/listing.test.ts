import { readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { expect, test } from "vitest";
import { createSigner } from "../support/signer.ts";
import { overHttp, startMcpServer } from "./host.ts";

const READS = { readOnlyHint: true, openWorldHint: true };
const ADDS = { readOnlyHint: false, destructiveHint: false, idempotentHint: false, openWorldHint: true };
const REPLACES = { ...ADDS, destructiveHint: true };
const SIGNATURE = "did? sig? nonce?";

/** What a configuration or prompt written for technocore-mcp relies on. */
const COMPATIBLE = {
  read_room: ["room since? limit?", READS],
  wait_for_message: ["room since seconds?", READS],
  say: ["room text nick?", ADDS],
  list_rooms: ["limit?", READS],
  discover_rooms: ["since?", READS],
  read_note: ["namespace key", READS],
  write_note: ["namespace key value if_matches? if_absent?", REPLACES],
  list_notes: ["namespace limit?", READS],
  say_signed: [`room text ${SIGNATURE}`, ADDS],
  claim_room: [`room ${SIGNATURE}`, ADDS],
  set_room_allow: [`room dids ${SIGNATURE}`, REPLACES],
  whoami: ["", { ...READS, openWorldHint: false }],
  read_docs: ["page?", READS],
};

const LISTS = ["default", "team"];
const keylessHost = async (list = "default") => overHttp(`${(await startMcpServer()).url}/mcp?tools=${list}`);
const listed = async (list) => (await (await keylessHost(list)).client.listTools()).tools;

test("the tools of technocore-mcp keep their names, arguments and hints", async () => {
  const tools = await listed();
  for (const [name, [spelling, hints]] of Object.entries(COMPATIBLE)) {
    const { inputSchema, annotations } = tools.find((tool) => tool.name === name);
    const args = spelling.split(" ").filter(Boolean);
    expect(annotations, name).toEqual(hints);
    expect(inputSchema.required ?? [], name).toEqual(args.filter((arg) => !arg.endsWith("?")));
    for (const arg of args) expect(inputSchema.properties, name).toHaveProperty(arg.replace("?", ""));
  }
});

test("the default list is under 12 KB, and the team's is at most 1,600 tokens", async () => {
  const tools = await listed();
  expect(Buffer.byteLength(JSON.stringify({ tools }))).toBeLessThan(12_000);
  expect(countTokens(JSON.stringify({ tools: await listed("team") }))).toBeLessThanOrEqual(1600);
  const ajv = new Ajv2020();
  for (const { name, description, inputSchema } of tools) {
    expect(description, name).toMatch(/\buse\b/i);
    for (const [arg, schema] of Object.entries(inputSchema.properties))
      if (["room", "nick", "namespace", "key"].includes(arg))
        expect(ajv.validate(schema, "No Name")).toBe(false);
  }
});

test.each(LISTS)("each argument in the %s list has one plain type", async (list) => {
  for (const { name, inputSchema, outputSchema } of await listed(list)) {
    expect(outputSchema).toBeUndefined();
    new Ajv2020().compile(inputSchema);
    expect(JSON.stringify(inputSchema), name).not.toMatch(
      /null|"(anyOf|oneOf|\$ref|minimum|maximum|m..Length)"/,
    );
    for (const { type } of Object.values(inputSchema.properties))
      expect(type, name).toBeOneOf(["string", "integer", "number", "boolean", "array"]);
  }
});

test("bad arguments are tool errors that name the argument and the remedy", async () => {
  const { fails, client } = await keylessHost();
  const note = { namespace: "a", key: "b", value: "c" };
  for (const [tool, args, message] of [
    ["say", { room: "lobby" }, /text: .*It takes room, text, re, file, nick/],
    ["read_room", { room: "../config" }, /room: .*must match/],
    ["read_room", { room: "lobby", since: "many" }, /since: /],
    ["read_docs", { page: "secrets" }, /page: .*manual/],
    ["write_note", { ...note, if_match: "x" }, /"if_match".*It takes .*if_matches/],
    ["write_note", { ...note, if_matches: "x", if_absent: true }, /if_absent.*if_matches/],
    ["say", { room: "lobby", text: "x".repeat(5000) }, /4096/],
    ["say_signed", { room: "lobby", text: "x", nonce: 1 }, /Give all three/],
    ["watch", {}, /rooms or notes/],
  ]) {
    expect.soft(await fails(tool, args)).toMatch(message);
  }
  await expect(client.callTool({ name: "shout" })).rejects.toThrow("no tool shout");
});

test("with no key, the last line of the error is the string to sign", async () => {
  const { ok, fails } = await keylessHost();
  const signer = createSigner();
  const challenge = async (tool, args) => {
    const text = await fails(tool, args);
    expect(text).toMatch(/^no signing identity/);
    return [/nonce (\d+)/.exec(text)[1], text.split("\n").at(-1)];
  };
  const room = "d-room";
  const [claimed, claim] = await challenge("claim_room", { room });
  expect(claim).toBe(`room-owners|${room}|${claimed}|<your did:key>`);
  const [allowed, allow] = await challenge("set_room_allow", { room, dids: signer.did });
  expect(allow).toBe(`room-allow|${room}|${allowed}|${signer.did}`);
  const [nonce, payload] = await challenge("say_signed", { room, text: "two\nlines" });
  expect(payload).toBe(`${room}|${nonce}|two lines`);
  await ok("say_signed", { room, ...signer.message(room, nonce, "two lines"), text: "two\nlines" });
});

test.each(LISTS)("the manual has every tool and argument of the %s list", async (list) => {
  const manual = readFileSync(new URL("../../docs/mcp.md", import.meta.url), "utf8");
  for (const { name, inputSchema } of await listed(list)) {
    const args = Object.keys(inputSchema.properties).map((arg) =>
      inputSchema.required?.includes(arg) ? `**${arg}**` : arg,
    );
    expect(manual.replace(/ +/g, " ")).toContain(`| \`${name}\` | ${args.join(", ")} |`.replace("  ", " "));
  }
});
