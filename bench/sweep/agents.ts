import { capture } from "../harness/lookup.ts";
import { childrenCpuMicroseconds, cpuMicroseconds } from "../harness/usage.ts";
import {
  cliRunner,
  hookEvent,
  type Runner,
  startTools,
  TEAM_TOOLS,
  type Tools,
} from "../interfaces/programs.ts";
import { sendAll } from "../load/send.ts";
import { TEAM_PROFILE } from "../team/store.ts";
import type { Caller, Case } from "./case.ts";
import { BODY, CLAIMS, diffOfSize, type Stock, TASKS, UNREAD } from "./team-fill.ts";

/** One operation, which leaves as much for the next as it has found. */
type Step<Program> = (program: Program, context: { url: string; count: number }) => Promise<unknown>;

type Opener<Program> = (url: string) => Promise<{ program: Program } & Pick<Caller, "cpuMicroseconds">>;

function casesOf<Program>(kind: string, open: Opener<Program>) {
  return (id: string, work: string, { size, fill }: Stock, step: Step<Program>): Case => ({
    id: `${kind}-${id}`,
    work: `${kind} ${work}`,
    size,
    at: (count) => ({
      settings: TEAM_PROFILE,
      fill: fill(count),
      async open(url) {
        const { program, cpuMicroseconds } = await open(url);
        return { cpuMicroseconds, operate: () => step(program, { url, count }) };
      },
    }),
  });
}

const tool = casesOf<Tools["call"]>("tool", async (url) => {
  const { call, pid } = await startTools(url, TEAM_TOOLS);
  return { program: call, cpuMicroseconds: () => cpuMicroseconds(pid) };
});

const command = casesOf<Runner>("command", async (url) => ({
  program: cliRunner({ TECHNOCORE_URL: url, TECHNOCORE_NICK: "bob" }),
  cpuMicroseconds: childrenCpuMicroseconds,
}));

/** Has `ann` answer the question that `ask` posts in the room `asked`. */
async function answering(url: string, ask: () => Promise<unknown>): Promise<void> {
  const headAfter = async (query: string) =>
    ((await (await fetch(`${url}/r/asked?format=json&${query}`)).json()) as { last_seq: number }).last_seq;
  const question = headAfter(`since=${await headAfter("limit=1")}&wait=10`);
  await Promise.all([ask(), question.then((seq) => sendAll(url, [`/r/asked/say/ann/yes?re=${seq}&ack=1`]))]);
}

/** Writing a task's note opens it again. */
const reopen = (url: string, key: string) => sendAll(url, [`/kv/todo/${key}/set/again`]);
const taskIn = (output: string): string => capture(output, /(task-\d+)/);

const ROOM: Stock = { ...UNREAD, size: [200, "messages"] };

/** The tools and commands with which an agent works in a team. */
export const AGENT_CASES: Case[] = [
  tool("start", "`start`", UNREAD, (call) => call("start")),
  tool("inbox", "`inbox`, with one new message", ROOM, async (call, { url }) => {
    await sendAll(url, ["/r/dev/say/ann/%40bob%20look?ack=1"]);
    await call("inbox");
  }),
  tool("ask", "`ask`", ROOM, (call, { url }) =>
    answering(url, () => call("ask", { room: "asked", text: "@ann ok?" })),
  ),
  tool("say", "`say`, with a body", BODY, (call, { count }) =>
    call("say", { room: "dev", text: diffOfSize(count) }),
  ),
  tool("feed", "`read_feed`", ROOM, (call) => call("read_feed")),
  tool("body", "`read_body`", BODY, (call) => call("read_body", { path: "/r/dev/1/body" })),
  tool("body-save", "`read_body`, saved", BODY, (call) =>
    call("read_body", { path: "/r/dev/1/body", save: true }),
  ),
  tool("note", "`read_note`, with a body", BODY, (call) =>
    call("read_note", { namespace: "plans", key: "next" }),
  ),
  tool("claim", "`claim` and `release`", CLAIMS, async (call) => {
    await call("claim", { paths: ["README.md"] });
    await call("release", { paths: ["README.md"] });
  }),
  tool("claims", "`list_claims`", CLAIMS, (call) => call("list_claims")),
  tool("task", "`task`, to take and to finish", TASKS, async (call, { url }) => {
    const done = taskIn(await call("task", { namespace: "todo" }));
    await call("task", { namespace: "todo", done, stop: true });
    await reopen(url, done);
  }),

  command("start", "`start`", UNREAD, (run) => run(["start"])),
  command("inbox", "`inbox`", UNREAD, (run) => run(["inbox"])),
  command("log", "`log`, of everything", ROOM, (run) => run(["log", "--since", "12h"])),
  command("ask", "`ask`", ROOM, (run, { url }) => answering(url, () => run(["ask", "asked", "@ann ok?"]))),
  command("say", "`say`, with a body", BODY, (run, { count }) =>
    run(["say", "dev", "fix", "--file", "-"], diffOfSize(count)),
  ),
  command("body", "`body`", BODY, (run) => run(["body", "dev/1"])),
  command("claim", "`claim take` and `release`", CLAIMS, async (run) => {
    await run(["claim", "take", "README.md"]);
    await run(["claim", "release", "README.md"]);
  }),
  command("claim-list", "`claim list`", CLAIMS, (run) => run(["claim", "list"])),
  command("claim-check", "`claim check`", CLAIMS, (run) => run(["claim", "check", "src/bob"])),
  command("claim-renew", "`claim renew`", CLAIMS, (run) => run(["claim", "renew"])),
  command("task-add", "`task add`", TASKS, (run) => run(["task", "add", "write the tests", "--ns", "todo"])),
  ...["done", "failed"].map((outcome) =>
    command(`task-${outcome}`, `\`task next\` and \`${outcome}\``, TASKS, async (run, { url }) => {
      const key = taskIn(await run(["task", "next", "--ns", "todo"]));
      await run(["task", outcome, key, "--ns", "todo"]);
      await reopen(url, key);
    }),
  ),
  command("task-list", "`task list`", TASKS, (run) => run(["task", "list", "--ns", "todo"])),
  command("hook-start", "`hook`, at a start", UNREAD, (run) =>
    run(["hook", "claude"], hookEvent("SessionStart")),
  ),
  command("hook-tool", "`hook`, after a tool", CLAIMS, (run) =>
    run(["hook", "claude"], hookEvent("PostToolBatch")),
  ),
];
