import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, inject, test } from "vitest";
import { range } from "../support/api.ts";
import { succeeded } from "../support/cli.ts";
import { dice } from "../support/dice.ts";
import { createDatabase } from "../support/postgres.ts";
import { CLI, PROJECT, run, runCli } from "../support/programs.ts";
import { expectCountersTrue } from "../support/recount.ts";
import { DAY } from "../support/scenario.ts";
import { temporaryDirectory } from "../support/server.ts";
import { isLong, seed } from "../support/soak.ts";
import { openStore } from "../support/store.ts";
import { launchTraced } from "../support/strace.ts";

// Each job is killed as it enters one of the calls by which it changes a file or the database, and then run again.
// It must end with the store that it makes when left alone.

const KILLS = isLong ? 12 : 1;
const FILE_CHANGES = {
  names: "/^(pwrite64|f(data)?sync|ftruncate|(un)?link(at)?|rename(at2?)?)$",
  target: /^/,
};
const ROOMS = range(1, 300).map((number) => `${["", "e-", "p-"][number % 3]}room${number}`);

/** Starts a server with its clock at `now`, lets it expire what is due `laterMs` on, and stops it. */
const startAndStop = (root, now, laterMs = 0) => [
  "--input-type=module",
  "-e",
  `const { createServer } = await import("${pathToFileURL(join(PROJECT, "dist/server/index.js"))}");
   let now = ${now};
   const server = await createServer({ port: 0, root: ${JSON.stringify(root)} }, { clock: () => now });
   now += ${laterMs};
   await server.upkeep();
   await server.close();`,
];

async function filledStore() {
  const { store, clock, root, say } = await openStore();
  await Promise.all([
    ...[...ROOMS, ...ROOMS.slice(150)].map((room) => say(room, `${room} `.repeat(100).trim())),
    ...ROOMS.map((key, index) =>
      store.write({ kind: "set", ns: "notes", key, value: key, ttlMs: index % 2 ? 1000 : undefined }),
    ),
  ]);
  await store.close();
  return { root, now: clock() };
}

function pythonDirectory() {
  const source = temporaryDirectory();
  for (const folder of ["rooms", "notes/plain"]) mkdirSync(join(source, folder), { recursive: true });
  const line = (seq) =>
    `${JSON.stringify({ seq, ts: "2026-01-01T00:00:00.000000Z", from: "ann", text: "x".repeat(2000) })}\n`;
  for (const name of ROOMS.filter((room) => room.startsWith("room")).slice(0, 5)) {
    writeFileSync(join(source, "rooms", `${name}.jsonl`), range(1, 300).map(line).join(""));
    writeFileSync(join(source, "notes/plain", `${name}.txt`), name);
  }
  return source;
}

const requireCluster = (context) => inject("cluster") || context.skip("PostgreSQL is not installed");

async function migratedStore(context) {
  const env = { CHAT_DATABASE_URL: await createDatabase(requireCluster(context)) };
  succeeded(await runCli(["migrate", "postgres", "--root", (await filledStore()).root], { env }));
  return env;
}

/** Each gives the arguments for Node that leave a store in `root`, or in `result`. `isDone` tells a run that must not be repeated. */
const JOBS = {
  "creating the schema": async (root) => ({ args: startAndStop(root, 0) }),

  async expiry(root) {
    const filled = await filledStore();
    return {
      prepare: () => cpSync(filled.root, root, { recursive: true }),
      args: startAndStop(root, filled.now, 2 * DAY * 1000),
    };
  },

  import: async (root) => ({ args: [CLI, "import", pythonDirectory(), "--root", root] }),

  async backup(root) {
    const file = join(root, "technocore.backup");
    return {
      prepare: () => mkdirSync(root),
      args: [CLI, "backup", file, "--root", (await filledStore()).root],
      isDone: () => existsSync(file),
      async result() {
        const restored = temporaryDirectory();
        succeeded(await runCli(["restore", file, "--root", restored]));
        return { root: restored };
      },
    };
  },

  async restore(root) {
    const file = join(temporaryDirectory(), "technocore.backup");
    succeeded(await runCli(["backup", file, "--root", (await filledStore()).root]));
    return {
      args: [CLI, "restore", file, "--root", root],
      isDone: () => existsSync(join(root, "technocore.db")),
    };
  },

  "migration from PostgreSQL": async (root, context) => ({
    env: await migratedStore(context),
    args: [CLI, "migrate", "sqlite", "--root", root],
    isDone: async () => existsSync(root) && (await expectCountersTrue({ root })).rooms.length > 0,
  }),

  async "migration to PostgreSQL"(_root, context) {
    const cluster = requireCluster(context);
    const env = {};
    const result = () => ({ databaseUrl: env.CHAT_DATABASE_URL });
    return {
      env,
      prepare: async () => Object.assign(env, { CHAT_DATABASE_URL: await createDatabase(cluster) }),
      args: [CLI, "migrate", "postgres", "--root", (await filledStore()).root],
      changes: { names: "write,writev", target: /^\d+<(socket|TCP)/ },
      isDone: async () => (await expectCountersTrue(result())).rooms.length > 0,
      result,
    };
  },
};

async function summaryOf(store) {
  const { rooms, records, notes, reaped_rooms, totals } = await expectCountersTrue(store);
  // A restore takes its generation from the clock, so no two runs have the same.
  const restoredAs = totals.restore?.at;
  return [
    ...[...rooms, ...reaped_rooms].map(
      ({ key, generation, head, bytes }) =>
        `${key} ${generation === restoredAs ? "restored" : generation} ${head} ${bytes}`,
    ),
    ...records.map(({ line }) => line),
    ...notes.map(({ key, value }) => `${key} ${value}`),
  ].sort();
}

test.for(Object.keys(JOBS))(
  "kill -9 during %s leaves what a second run completes",
  { timeout: 60_000 * KILLS },
  async (name, context) => {
    const root = join(temporaryDirectory(), "data");
    const {
      args,
      env,
      prepare,
      isDone,
      changes = FILE_CHANGES,
      result = () => ({ root }),
    } = await JOBS[name](root, context);
    const trace = async (...straceArgs) => {
      rmSync(root, { recursive: true, force: true });
      await prepare?.();
      const job = launchTraced(context, ["-y", "-e", `trace=${changes.names}`, ...straceArgs], args, { env });
      return { ...(await job.finished), wasKilled: job.child.signalCode === "SIGKILL", calls: job.calls() };
    };
    const undisturbed = await trace();
    succeeded(undisturbed);
    const expected = await summaryOf(await result());

    const { pick } = dice(`${seed} ${name}`);
    const { calls } = undisturbed;
    const targets = calls.filter(({ text }) => changes.target.test(text));
    const callNames = [...new Set(targets.map((call) => call.name))];
    for (let kills = 0; kills < KILLS; ) {
      // Choosing the kind of call first gives the one rename as good a chance as the many writes.
      const callName = pick(callNames);
      const call = pick(pick([targets, targets.filter((each) => each.name === callName)]));
      // strace counts each thread's calls apart, and the thread pool shares its work out anew in each run.
      const nth =
        calls.filter((each) => each.name === call.name && each.thread === call.thread).indexOf(call) + 1;
      if (!(await trace("-e", `inject=${call.name}:signal=KILL:when=${nth}`)).wasKilled) continue;
      kills++;
      if (!(await isDone?.())) succeeded(await run(process.execPath, args, { env }));
      expect(await summaryOf(await result()), `killed at ${call.name} ${nth}`).toEqual(expected);
    }
  },
);
