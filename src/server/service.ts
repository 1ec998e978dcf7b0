import type { KeyObject } from "node:crypto";
import type { Logger } from "pino";
import type { RefusalCode } from "../rules/refusals.ts";
import type { Store } from "../store/store.ts";
import type { Access, Audience } from "./access/access.ts";
import type { Budgets } from "./access/budgets.ts";
import type { ParameterName } from "./documents/parameters.ts";
import type { SchemaName } from "./documents/schemas.ts";
import type { Call } from "./http/call.ts";
import type { Reply, SharedBodies } from "./http/reply.ts";
import type { Router } from "./http/router.ts";
import type { Slots } from "./load/slots.ts";
import type { Turns } from "./load/turns.ts";
import type { Wait, Waiters } from "./load/waiters.ts";
import type { StatsHistory } from "./monitoring/history.ts";
import type { Metrics } from "./monitoring/metrics.ts";
import type { Traffic } from "./monitoring/traffic.ts";
import type { Settings } from "./settings/settings.ts";
import type { Signatures } from "./signatures/signatures.ts";

// A route's handler gets a `Call`, which is its request, and the `Service`, which is the server's state.
// Handlers import this file. The parts that make up the service must not, or imports would form a circle.
export type { Call };

/** All the state of one server. Nothing is global, so two servers can share a process. */
export interface Service {
  settings: Settings;
  clock: () => number;
  logger: Logger;
  store: Store;
  routes: readonly Route[];
  router: Router<Route>;
  budgets: Budgets;
  waiters: Waiters;
  searches: Slots;
  turns: Turns;
  signatures: Signatures;
  bodies: SharedBodies;
  traffic: Traffic;
  history: StatsHistory;
  metrics: Metrics;
  access: Access;
  /** The protocol revisions of `/mcp`, if the server has that route. */
  mcpVersions: readonly string[] | undefined;
  /** The key that signs receipts. */
  identity: { did: string; privateKey: KeyObject };
}

export type Handler = (call: Call, service: Service) => Reply | Promise<Reply | Wait>;

/** One operation. The router, the 405s, the manual and OpenAPI all come from these. */
export interface Route {
  id: string;
  /** A GET that does not write also answers HEAD. */
  method: "GET" | "POST";
  /** `{text}` and `{value}` take all the rest of the path. */
  path: string;
  /** The route matches only if the query has this key. */
  needs?: ParameterName;
  summary: string;
  budget?: "read" | "write";
  /** With this query key, a read is a write as far as budgets, HEAD, browsers and read-only tokens go. */
  writesWith?: ParameterName;
  query?: readonly ParameterName[];
  /** The schema of its JSON request body, or `"upload"` if that is taken as it is. */
  body?: SchemaName | "upload";
  /** The media types of a success, and the schema of its JSON form. */
  types: readonly string[];
  json?: SchemaName;
  /** Refusals of this route, besides those that every route with its budget can give. */
  refusals?: readonly RefusalCode[];
  /** Makes it an operator's route, which no document mentions. */
  audience?: Audience;
  /** The route needs a token on a private server, although it has no budget. */
  isGuarded?: true;
  isTeamOnly?: true;
  /** Keeps it out of the manual, from which agents learn what to do. */
  isForPeople?: true;
  handle: Handler;
}
