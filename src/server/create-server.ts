import type { IncomingMessage, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import ipaddr from "ipaddr.js";
import { destination, type Logger, pino } from "pino";
import { privateKeyFromBytes, publicDidForPrivateKey } from "../ed25519/keys.ts";
import { isTeam } from "../rules/limits.ts";
import { Access } from "./access/access.ts";
import { createBudgets } from "./access/budgets.ts";
import { keepAdminToken } from "./admin/credentials.ts";
import { type Listener, listen } from "./http/listener.ts";
import { SharedBodies } from "./http/reply.ts";
import { RequestHandler } from "./http/request-handler.ts";
import { Router } from "./http/router.ts";
import { Connections } from "./load/connections.ts";
import { SEARCHES } from "./load/limits.ts";
import { Slots } from "./load/slots.ts";
import { Turns } from "./load/turns.ts";
import { Waiters } from "./load/waiters.ts";
import { type McpHook, mcpRoute } from "./mcp-route.ts";
import { StatsHistory } from "./monitoring/history.ts";
import { Metrics } from "./monitoring/metrics.ts";
import { storedFigures } from "./monitoring/stats.ts";
import { Traffic } from "./monitoring/traffic.ts";
import { openStore } from "./open-store.ts";
import { ROUTES } from "./routes.ts";
import type { Service } from "./service.ts";
import type { Settings } from "./settings/settings.ts";
import { settingsForStart } from "./settings/start-checks.ts";
import { Signatures } from "./signatures/signatures.ts";
import { TEAM_ROUTES } from "./team/routes.ts";

const UPKEEP_INTERVAL_MS = 1000;

export interface ServerHooks {
  /** By default, JSON lines on stderr. It never receives text, tokens or private names. */
  logger?: Logger;
  /** Milliseconds since 1970. Drives timestamps, budgets and expiry. */
  clock?: () => number;
  /** Monotonic milliseconds, used to detect jumps of `clock`. If only `clock` is given, no jumps are detected. */
  steadyClock?: () => number;
  /** Answers at `/mcp`. */
  mcp?: McpHook | undefined;
  /** Sees each request before any check. If it returns true, it has taken on the answer. */
  intercept?: (request: IncomingMessage, response: ServerResponse) => boolean;
  /** Lets the server start with settings that drop stored messages, as `serve --yes` does. */
  allowTrim?: boolean | undefined;
}

export interface TechnocoreServer {
  /** Where it listens, such as `http://127.0.0.1:8080`. */
  readonly url: string;
  readonly settings: Readonly<Settings>;
  hasTokens(): boolean;
  /** Expires and trims what is due now. The server also does this by itself, every second. */
  upkeep(): Promise<void>;
  /** Finishes the requests under way, syncs their writes and frees the port and the data directory. */
  close(): Promise<void>;
}

export function createLogger(debug = 0): Logger {
  return pino({ level: debug >= 2 ? "debug" : "info", base: null }, destination({ fd: 2, sync: true }));
}

/**
 * Starts a server. It reads no environment variable: see `settingsFromEnvironment`.
 *
 * @example
 * const server = await createServer({ port: 0, root: "./data" });
 * await fetch(`${server.url}/r/lobby/say/alice/hello`);
 * await server.close();
 * @throws {StartupError} for a bad setting, or a port or data directory that cannot be used.
 */
export async function createServer(
  given: Partial<Settings> = {},
  hooks: ServerHooks = {},
): Promise<TechnocoreServer> {
  const { logger = createLogger(given.debug), clock: exactClock = Date.now, allowTrim = false } = hooks;
  const clock = (): number => Math.floor(exactClock());
  const settings = await settingsForStart(given, { logger, now: clock(), allowTrim });
  const metrics = new Metrics();
  const turns = new Turns();
  const store = await openStore(settings, {
    clock,
    steadyClock: hooks.steadyClock ?? (hooks.clock ? undefined : () => performance.now()),
    logger,
    nextSlice: () => turns.nextSlice(),
    onBatch: (writes, ms) => metrics.timeBatch(writes, ms),
  });
  const connections = new Connections(settings.maxWaitersTotal);
  const start = async (): Promise<[Service, Listener]> => {
    await store.rememberSettings();
    if ((await store.queries.totals()).undelivered) {
      logger.info("putting the stored messages into inboxes");
      await store.upkeep();
    }
    const service = await createService(settings, { store, clock, logger, metrics, turns }, hooks.mcp);
    await store.catchUp();
    await service.history.start();
    return [service, await listen(settings.host, settings.port, connections)];
  };
  const [service, { http, address, drain }] = await start().catch(async (error) => {
    await store.close();
    throw error;
  });
  const handler = new RequestHandler(
    service,
    connections,
    ipaddr.process(address.address).range() === "loopback",
  );
  http.on("connection", () => turns.countConnection());
  http.on(
    "request",
    (request, response) => hooks.intercept?.(request, response) || handler.answer(request, response),
  );
  metrics.start();
  http.on("error", (error) => logger.error(error, "a connection could not be accepted"));
  const stopUpkeep = startUpkeep(service);

  let closing: Promise<void> | undefined;
  const close = async (): Promise<void> => {
    stopUpkeep();
    metrics.stop();
    handler.sender.draining = true;
    service.waiters.close();
    hooks.mcp?.cancelAll();
    await drain();
    service.signatures.close();
    await store.close();
  };
  return {
    url: urlOf(address),
    settings,
    hasTokens: () => store.controls.tokens.size > 0,
    upkeep: () => store.upkeep(),
    close: () => (closing ??= close()),
  };
}

async function createService(
  settings: Settings,
  parts: Pick<Service, "store" | "clock" | "logger" | "metrics" | "turns">,
  mcp: McpHook | undefined,
): Promise<Service> {
  const { store, clock } = parts;
  const privateKey = privateKeyFromBytes(await store.queries.serverSeed());
  const did = publicDidForPrivateKey(privateKey);
  const adminToken = settings.adminToken || keepAdminToken(settings.root, did);
  const routes = [...(isTeam(settings) ? TEAM_ROUTES : ROUTES), ...(mcp ? [mcpRoute(mcp)] : [])];
  const access = new Access({ ...settings, adminToken }, store.controls, {
    clock,
    // The store logs a failure, and the request that used the token does not depend on this.
    record: (token) => void store.write({ kind: "token-used", token }).catch(() => {}),
  });
  const service: Service = {
    ...parts,
    settings,
    routes,
    mcpVersions: mcp?.protocolVersions,
    router: new Router(routes),
    access,
    budgets: createBudgets(settings, store.sharedBudgets),
    waiters: new Waiters(settings, access),
    searches: new Slots(SEARCHES),
    signatures: new Signatures(),
    bodies: new SharedBodies(),
    traffic: new Traffic(settings, clock()),
    history: new StatsHistory({ ...parts, measure: () => storedFigures({ store, settings }) }),
    identity: { did, privateKey },
  };
  const { waiters, bodies } = service;
  store.onCommit((changed) => {
    if (changed === "all") {
      bodies.clear();
      access.update(store.controls);
      waiters.evict();
    }
    waiters.wake(changed);
  });
  return service;
}

function startUpkeep({ store, logger }: Service): () => void {
  const timer = setTimeout(async () => {
    await store.upkeep().catch((error) => logger.error(error, "upkeep failed"));
    // This does nothing once the timer is cleared.
    timer.refresh();
  }, UPKEEP_INTERVAL_MS);
  return () => clearTimeout(timer);
}

function urlOf({ address, family, port }: AddressInfo): string {
  if (ipaddr.process(address).range() === "unspecified") return `http://127.0.0.1:${port}`;
  return `http://${family === "IPv6" ? `[${address}]` : address}:${port}`;
}
