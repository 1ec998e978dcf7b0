import { beforeEach, expect, inject, onTestFinished } from "vitest";
import { connect, range } from "../support/api.ts";
import { expectOk } from "../support/expectations.ts";
import { createDatabase, postgresPrograms, startCluster } from "../support/postgres.ts";
import { serveProcess } from "../support/programs.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";

const ADMIN_TOKEN = "the-admin-token-of-every-node";

export const PATIENTLY = { timeout: 30_000, interval: 20 };

export const needsPostgres = () =>
  beforeEach((context) => context.skip(!postgresPrograms(), "PostgreSQL is not installed"));

export const emptyDatabase = () => createDatabase(inject("cluster"));

/** A cluster that the test may crash, with the URL of an empty database in it. */
export async function ownCluster() {
  const cluster = await startCluster();
  onTestFinished(cluster.remove);
  return { ...cluster, databaseUrl: `${cluster.url}/postgres` };
}

/** A server in this process, with the methods of a caller. */
export async function startNode(databaseUrl, settings = {}, hooks = {}) {
  const server = await startServer({ databaseUrl, adminToken: ADMIN_TOKEN, maxWait: 50, ...settings }, hooks);
  return { ...connect(server), ...server };
}

/** Three servers that start at the same moment on an empty database. */
export async function threeNodes(settings = {}, hooks = {}) {
  const databaseUrl = await emptyDatabase();
  return Promise.all(range(1, 3).map(() => startNode(databaseUrl, settings, hooks)));
}

/** A server in a process of its own, with the methods of a caller. */
export async function spawnNode(databaseUrl, variables = {}) {
  const env = {
    CHAT_PROFILE: "public",
    CHAT_DATABASE_URL: databaseUrl,
    CHAT_RATE_READ: "1000000",
    CHAT_RATE_WRITE: "1000000",
    ...variables,
  };
  const server = await serveProcess(["--port", "0", "--root", temporaryDirectory()], { env });
  return { ...connect(server), ...server };
}

/** Sends `count` requests at once, to each node in turn. */
export const spread = (nodes, count, send) =>
  Promise.all(range(1, count).map((number) => send(nodes[number % nodes.length], number)));

export async function admin(node, action, args) {
  const headers = { authorization: `Bearer ${ADMIN_TOKEN}` };
  const request = args ? { method: "POST", body: JSON.stringify(args), headers } : { headers };
  const reply = await fetch(`${node.url}/admin/${action}`, request);
  return expectOk({ status: reply.status, json: await reply.json() }).json;
}

export const readyzGives = (node, status) =>
  expect.poll(async () => (await node.get("/readyz")).status, PATIENTLY).toBe(status);
