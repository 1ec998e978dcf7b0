import { spawnSync } from "node:child_process";
import { renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { Session } from "node:inspector";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { SqliteQueries } from "../../src/store/sqlite/queries.ts";
import { connect, range } from "../support/api.ts";
import { succeeded } from "../support/cli.ts";
import { dice } from "../support/dice.ts";
import { expectOk } from "../support/expectations.ts";
import { Ledger, LOAD_ENV } from "../support/ledger.ts";
import { CLI, PROJECT, requireProgram, run, serveProcess } from "../support/programs.ts";
import { expectCountersTrue } from "../support/recount.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";
import { isLong, seed } from "../support/soak.ts";
import { openStore } from "../support/store.ts";
import { launchTraced } from "../support/strace.ts";

const CYCLES = isLong ? 15 : 1;
const PATIENCE = { timeout: 60_000 * CYCLES };

const serve = (root) => serveProcess(["--port", "0", "--root", root], { env: LOAD_ENV });
const codeOf = (reply) => reply.headers["x-error-code"];

async function crash({ child, finished }) {
  child.kill("SIGKILL");
  await finished;
}

/** A server whose `calls` on its database fail while the fault is on. strace picks them by path, so a rename is the switch. */
async function serveOnFaultyDisk(context, calls, error) {
  const parent = temporaryDirectory();
  const [root, faulty] = [join(parent, "sound"), join(parent, "faulty")];
  const paths = ["technocore.db", "technocore.db-wal"].flatMap((file) => ["-P", join(faulty, file)]);
  const server = launchTraced(
    context,
    [...paths, "-e", `trace=${calls}`, "-e", `inject=${calls}:error=${error}`],
    [CLI, "serve", "--port", "0", "--root", root],
    { env: LOAD_ENV },
  );
  const [url] = await server.printed(/http:\/\/\S+/);
  return { ...server, url, root, fail: () => renameSync(root, faulty), mend: () => renameSync(faulty, root) };
}

/** Breaks and mends the disk under load. Every answer must stay true, also after a crash. */
async function expectToRideOut(server, code) {
  const random = dice(seed);
  const ledger = new Ledger(random);
  const api = connect(server);
  const runFor = (writes) => {
    const goal = ledger.acknowledged + writes;
    return ledger.run(api, () => ledger.acknowledged >= goal);
  };
  await runFor(20);
  for (const _ of range(1, CYCLES)) {
    let isOver = false;
    const load = ledger.run(api, () => isOver);
    const outage = async () => {
      await server.fail();
      let reply;
      do reply = await api.set("probe", "probe", "x".repeat(1 + random.upTo(8000)), { lane: "POST" });
      while (reply.status === 200);
      expect(codeOf(reply), reply.text).toBe(code);
      for (const target of ["/r/busy?since=0", "/r/busy/export", "/rooms", "/kv/counters", "/healthz"])
        expectOk(await api.get(target));
      await server.mend();
      expectOk(await api.set("probe", "probe", "mended"));
    };
    await Promise.all([load, outage().finally(() => (isOver = true))]);
    await runFor(20);
    await ledger.audit(api);
  }
  await crash(server);
  expect(server.output.stderr).toContain("storage failed");
  await expectCountersTrue(server);
  const restarted = await serve(server.root);
  await ledger.audit(connect(restarted));
  await crash(restarted);
}

test("a full disk refuses writes, serves reads, and needs no restart", PATIENCE, async (context) => {
  const [mount, umount] = ["mount", "umount"].map((name) => requireProgram(context, name));
  const root = temporaryDirectory();
  if (spawnSync(mount, ["-t", "tmpfs", "-o", "size=64m", "tmpfs", root]).status !== 0)
    context.skip("mounting a tmpfs takes privileges; the next tests make the same errors without");
  onTestFinished(() => void spawnSync(umount, ["--lazy", root]));
  const ballast = join(root, "ballast");
  const fail = () => expect(() => writeFileSync(ballast, Buffer.alloc(64 * 2 ** 20))).toThrow("ENOSPC");
  await expectToRideOut(
    { ...(await serve(root)), root, fail, mend: () => rmSync(ballast) },
    "storage-failed",
  );
});

test("so does a limit on the size of files", PATIENCE, async (context) => {
  const prlimit = requireProgram(context, "prlimit");
  const root = temporaryDirectory();
  const server = await serve(root);
  const limitTo = async (bytes) =>
    succeeded(await run(prlimit, [`--pid=${server.child.pid}`, `--fsize=${bytes}:`]));
  const fail = () => limitTo(statSync(join(root, "technocore.db-wal")).size - 5000);
  await expectToRideOut({ ...server, root, fail, mend: () => limitTo("unlimited") }, "storage-failed");
});

test.for([
  ["pwrite64", "ENOSPC", "storage-failed"],
  ["pwrite64", "EIO", "storage-failed"],
  ["fsync,fdatasync", "EIO", "write-in-doubt"],
])("when %s gives %s, writes get %s until it is mended", PATIENCE, async ([calls, error, code], context) => {
  await expectToRideOut(await serveOnFaultyDisk(context, calls, error), code);
});

test("a write in doubt that a read did not find does not come back with a crash", async (context) => {
  const server = await serveOnFaultyDisk(context, "fsync,fdatasync", "EIO");
  const api = connect(server);
  expectOk(await api.set("plain", "key", "before"));
  server.fail();
  expect(codeOf(await api.set("plain", "key", "in doubt"))).toBe("write-in-doubt");
  expect(await api.note("plain", "key")).toBe("before");
  await crash(server);
  server.mend();
  expect(await connect(await serve(server.root)).note("plain", "key")).toBe("before");
});

test("a read that the disk fails is a 503, and works again once it is mended", async (context) => {
  const server = await serveOnFaultyDisk(context, "pread64", "EIO");
  const api = connect(server);
  expectOk(await api.set("plain", "key", "value"));
  server.fail();
  for (const target of ["/kv/plain/key", "/kv/plain", "/r/lobby", "/r/lobby/export", "/rooms"])
    expect(codeOf(await api.get(target)), target).toBe("storage-failed");
  server.mend();
  expect(await api.note("plain", "key")).toBe("value");
});

/** Functions that the writer calls before its transaction, inside it, and between its commit and its report. */
const PLACES_TO_DIE = ["JSON.parse", "JSON.stringify", "MessagePort.prototype.postMessage"];

/**
 * Counts the writer threads that start. `kill` makes the newest writer thread exit, at each of those places in turn. `terminate()` could
 * stop it inside the SQLite driver, which aborts the whole process, and crashes have tests of their own.
 */
function watchWriters() {
  const session = new Session();
  let sessionId = "";
  let started = 0;
  session.connect();
  onTestFinished(() => session.disconnect());
  session.on("NodeWorker.attachedToWorker", ({ params }) => {
    if (!params.workerInfo.url.endsWith("writer-thread.js")) return;
    sessionId = params.sessionId;
    started++;
  });
  session.post("NodeWorker.enable", { waitForDebuggerOnStart: false });
  const kill = () => {
    const expression = `${PLACES_TO_DIE[started % PLACES_TO_DIE.length]} = () => process.exit(1)`;
    const message = JSON.stringify({ id: 1, method: "Runtime.evaluate", params: { expression } });
    session.post("NodeWorker.sendMessageToWorker", { sessionId, message });
  };
  return { kill, started: () => started };
}

test("a program that exits while the writer is busy keeps its exit code", async () => {
  const built = (path) => pathToFileURL(join(PROJECT, "dist", path));
  const program = `
    import { resolveSettings } from "${built("server/settings/settings.js")}";
    import { SqliteEngine } from "${built("store/sqlite/engine.js")}";
    const engine = new SqliteEngine(process.argv[1], resolveSettings({}));
    const set = (_, key) => ({ kind: "set", ns: "plain", key: "k" + key, value: "value" });
    const write = () => engine.run({ kind: "batch", now: 1, awakeSince: 1, commands: Array.from({ length: 5000 }, set) });
    await write();
    setTimeout(() => process.exit(7), Number(process.argv[2]));
    for (;;) await write();`;
  for (const delayMs of ["10", "20", "30", "40"]) {
    const args = ["--input-type=module", "-e", program, temporaryDirectory(), delayMs];
    const { code, stderr } = await run(process.execPath, args);
    expect(code, stderr).toBe(7);
  }
});

test(
  "when the writer thread dies, every write is answered and the next one starts another",
  PATIENCE,
  async () => {
    const writers = watchWriters();
    const server = await startServer({ maxRoomBytes: Number(LOAD_ENV.CHAT_MAX_ROOM_BYTES) });
    const api = connect(server);
    const random = dice(seed);
    const ledger = new Ledger(random);
    const deaths = 3 * CYCLES;
    let killAt = 1;
    await ledger.run(api, () => {
      if (ledger.acknowledged >= killAt) {
        killAt = ledger.acknowledged + 20 + random.upTo(40);
        writers.kill();
      }
      return writers.started() > deaths;
    });
    // The last thread may be doomed too. It is gone once a write has failed.
    do writers.kill();
    while ((await api.set("probe", "probe", "x")).status === 200);
    await ledger.audit(api);
    expectOk(await api.say("busy", "still here"));
    await server.restart({}, () => expectCountersTrue(server));
    await ledger.audit(api);
  },
);

test("an operator's change that could not be read back is in force after the next job", async () => {
  const { store } = await openStore();
  const controls = vi.spyOn(SqliteQueries.prototype, "controls").mockImplementationOnce(() => {
    throw new Error("the disk failed");
  });
  onTestFinished(() => controls.mockRestore());
  await store.write({ kind: "admin", action: "ban", args: { target: "192.0.2.1" } });
  expect(store.controls.bans.size).toBe(0);
  await store.upkeep();
  expect(store.controls.bans.size).toBe(1);
});
