import { hash } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { inject, onTestFinished } from "vitest";
import { createServer } from "../../src/server/index.ts";
import { startBalancer } from "./balancer.ts";
import { createDatabase } from "./postgres.ts";

/** Most tests are of the public policy, which has the most rules. Those of a team server name that profile. */
const PUBLIC = { profile: "public", rateRead: 1e9, rateWrite: 1e9, rateRoomsPerDay: 1e9 };

const makeDirectory = () => mkdtempSync(join(tmpdir(), "technocore-"));
const removeDirectory = (path) => rmSync(path, { recursive: true, force: true });

/** An empty directory that goes when the current test ends. */
export function temporaryDirectory() {
  const path = makeDirectory();
  onTestFinished(() => removeDirectory(path));
  return path;
}

/** A clock that moves only when the test says so. */
export function manualClock(start = Date.UTC(2030, 0, 1)) {
  let now = start;
  let jumped = 0;
  return Object.assign(() => now, {
    advance(seconds) {
      now += seconds * 1000;
    },
    /** Sets the clock to another time, while none passes. */
    jump(seconds) {
      now += seconds * 1000;
      jumped += seconds * 1000;
    },
    steady: () => now - jumped,
  });
}

export const isOnSqlite = () => inject("engine") === "sqlite";

/** The database that stands in for a data directory, where the suite runs on PostgreSQL. */
export function databaseFor(root) {
  return isOnSqlite() ? "" : createDatabase(inject("cluster"), `t${hash("sha256", root).slice(0, 16)}`);
}

/** What the protocol suite talks to: one server, or a balancer over three. The caller stops it. */
export async function launchService() {
  const first = await launchServer();
  if (inject("engine") !== "three nodes") return first;
  const nodes = [
    first,
    ...(await Promise.all([1, 2].map(() => launchServer({ databaseUrl: first.databaseUrl })))),
  ];
  const balancer = await startBalancer(nodes.map(({ url }) => url));
  return { url: balancer.url, stop: () => Promise.all([balancer, ...nodes].map((each) => each.stop())) };
}

/** A real server on a free loopback port, with budgets out of the way. The caller stops it. */
export async function launchServer(settings = {}, hooks = {}) {
  const root = settings.root ?? makeDirectory();
  const databaseUrl = settings.databaseUrl ?? (await databaseFor(root));
  const start = (overrides) =>
    createServer(
      {
        port: 0,
        ...(settings.profile === "team" ? {} : PUBLIC),
        ...settings,
        root,
        databaseUrl,
        ...overrides,
      },
      { logger: pino({ level: "silent" }), ...hooks },
    );
  let server = await start();
  return {
    url: server.url,
    root,
    databaseUrl,
    /** Runs expiry and trimming to the end, now. */
    upkeep: () => server.upkeep(),
    /** Stops, runs `whileDown`, and starts again on the same port and data. */
    async restart(overrides = {}, whileDown = () => {}) {
      await server.close();
      await whileDown();
      server = await start({ port: Number(new URL(server.url).port), ...overrides });
    },
    async stop() {
      await server.close();
      if (!settings.root) removeDirectory(root);
    },
  };
}

/** Like {@link launchServer}, but stopped when the current test ends. */
export async function startServer(settings = {}, hooks = {}) {
  const server = await launchServer(settings, hooks);
  onTestFinished(() => server.stop());
  return server;
}
