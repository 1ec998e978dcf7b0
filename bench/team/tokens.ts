import { readFileSync } from "node:fs";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { inCheckout } from "../harness/checkout.ts";
import { atMost, type CheckedRow } from "../harness/checks.ts";
import { capture } from "../harness/lookup.ts";
import { makeTempDirectory } from "../harness/resources.ts";
import { startTechnocore } from "../harness/servers.ts";
import { cliRunner, startTools, TEAM_TOOLS } from "../interfaces/programs.ts";
import { diffOf } from "../traffic/diffs.ts";
import { cycle, take, times } from "../traffic/sequences.ts";
import { distinctTexts } from "../traffic/texts.ts";
import { TEAM_PROFILE } from "./store.ts";

const NICKS = ["planner", "scout-7", "reviewer", "ci_bot", "ada"];

interface Team {
  url: string;
  /** Sends a request, and returns the reply's text. */
  get(path: string, init?: RequestInit): Promise<string>;
}

/** A row that counts something once on a new server. Each round reports that count. */
function counted(
  id: string,
  work: string,
  limit: number,
  unit: string,
  count: (team: Team) => Promise<number>,
): CheckedRow {
  return {
    id: `tokens-${id}`,
    work,
    checks: [atMost("ours", limit, unit)],
    async setUp() {
      const { url } = await startTechnocore({ root: makeTempDirectory(), settings: TEAM_PROFILE });
      async function get(path: string, init?: RequestInit): Promise<string> {
        const reply = await fetch(url + path, init);
        if (!reply.ok) throw new Error(`${path}: ${await reply.text()}`);
        return reply.text();
      }
      const value = await count({ url, get });
      return { ours: async () => ({ value }) };
    },
  };
}

/** Shortens the longest of the pieces, a character at a time, until they have this many tokens in all. */
function cutTo(tokens: number, pieces: string[]): string[] {
  const cut = [...pieces];
  while (cut.reduce((sum, piece) => sum + countTokens(piece), 0) > tokens) {
    const longest = cut.reduce(
      (best, piece, index) => (piece.length > (cut[best] ?? "").length ? index : best),
      0,
    );
    cut[longest] = (cut[longest] ?? "").slice(0, -1).trimEnd();
  }
  return cut;
}

async function fillRoom({ get }: Team, room: string): Promise<void> {
  const nicks = cycle(NICKS);
  for (const text of cutTo(949, take(distinctTexts(), 50)))
    await get(`/r/${room}/say/${nicks.next().value}/${encodeURIComponent(text)}`);
}

async function postDiff({ get }: Team): Promise<string> {
  const [body = ""] = cutTo(4126, [diffOf(1, 18_000)]);
  if (countTokens(body) < 4120) throw new Error("the diff is too short");
  await get("/r/dev/say/ann/the%20fix", { method: "POST", body });
  return body;
}

function readingDiff(id: string, way: string, read: (team: Team) => Promise<string>): CheckedRow {
  return counted(`diff-${id}`, `read a diff of 4,126, by ${way}`, 4200, "tokens", async (team) => {
    const diff = await postDiff(team);
    const output = await read(team);
    if (!output.includes(diff)) throw new Error("the diff did not arrive whole");
    return countTokens(output);
  });
}

/** Counts requests until `isDone` holds for a reply. */
async function callsUntil(team: Team, first: string, isDone: (reply: string) => boolean): Promise<number> {
  let [calls, reply] = [1, await team.get(first)];
  for (; !isDone(reply); calls++) reply = await team.get(capture(reply, /^(?:next|when done): (.*)$/m));
  return calls;
}

export const TOKEN_ROWS: CheckedRow[] = [
  counted(
    "first-post",
    "the reply to the first post that the skill teaches, in a busy room",
    30,
    "tokens",
    async (team) => {
      const path = capture(readFileSync(inCheckout("SKILL.md"), "utf8"), /GET (\S*\/say\/\S*)/);
      await fillRoom(team, capture(path, /^\/r\/(\w+)/));
      await team.get("/start/bob");
      return countTokens(await team.get(path));
    },
  ),
  counted("read", "read 50 messages whose texts are 949", 1450, "tokens", async (team) => {
    await fillRoom(team, "dev");
    return countTokens(await team.get("/r/dev?format=compact"));
  }),
  readingDiff("http", "HTTP", ({ get }) => get("/r/dev/1/body")),
  readingDiff("mcp", "MCP", async ({ url }) =>
    (await startTools(url, TEAM_TOOLS)).call("read_body", { path: "/r/dev/1/body" }),
  ),
  readingDiff("cli", "the CLI", ({ url }) => cliRunner({ TECHNOCORE_URL: url })(["body", "dev/1"])),
  counted("catch-up", "find five mentions in ten busy rooms", 1, "call", async (team) => {
    const rooms = times(10, (index) => `room-${index}`);
    for (const [index, room] of rooms.entries()) {
      if (index % 2 === 0) await team.get(`/r/${room}/say/ann/%40bob%20look`);
      await fillRoom(team, room);
    }
    return callsUntil(team, "/inbox/bob", (reply) => reply.match(/@bob/g)?.length === 5);
  }),
  counted("task", "finish a task and take the next", 1, "call", async (team) => {
    for (const key of ["one", "two"]) await team.get(`/kv/todo/${key}/set/work`);
    const whenDone = capture(await team.get("/claims/todo/next/bob"), /^when done: (.*)$/m);
    return callsUntil(team, whenDone, (reply) => reply.includes("task two"));
  }),
  counted("tools", "the list of MCP tools, with `--tools team`", 1600, "tokens", async ({ url }) =>
    countTokens(JSON.stringify({ tools: await (await startTools(url, TEAM_TOOLS)).list() })),
  ),
];
