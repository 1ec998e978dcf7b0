import type { IncomingHttpHeaders } from "node:http";
import { TOKEN_PREFIX } from "../../protocol/admin.ts";
import { refuse } from "../../rules/refusals.ts";
import { bearerOf } from "../../serving/secrets.ts";
import type { Caller } from "../access/access.ts";
import { isUnasked } from "../access/browsers.ts";
import type { Route, Service } from "../service.ts";
import { type Incoming, RoutedCall } from "./call.ts";
import { textReply } from "./reply.ts";
import { allowedMethods, type Match } from "./router.ts";
import { decodeSegment, parseQuery, splitTarget } from "./target.ts";

/** Takes a request through the checks that all routes share, to its handler. Never rejects. */
export async function dispatch(incoming: Incoming, service: Service): Promise<void> {
  const { router, store, access, settings, traffic, metrics, budgets, waiters, clock } = service;
  const { method, headers } = incoming;
  const target = splitTarget(incoming.url);
  const [prefix = "", inPath] = target.path.startsWith("/t/") ? (TOKEN_PREFIX.exec(target.path) ?? []) : [];
  const path = prefix ? target.path.slice(prefix.length) || "/" : target.path;
  // Until its token is verified, the prefix is untrusted text and must not appear in a reply.
  let verifiedPrefix = "";
  try {
    const query = parseQuery(target.search);
    const match = ifVisible(router.match(path, query), headers, service);
    const redirect = match ? undefined : router.fixTrailingSlash(path, query);
    const found = redirect === undefined ? match : ifVisible(router.match(redirect, query), headers, service);
    if (!found && inPath === undefined) throw refuse("no-route");
    const offered = inPath === undefined ? bearerOf(headers) : decodeSegment(inPath);
    const route = match?.operations.get(method);
    // Reads and token checks must see other servers' commits. A write does so under the store's lock anyway.
    const catchingUp =
      offered !== undefined || found?.audience || route?.budget === "read" ? store.catchUp() : undefined;
    if (catchingUp) await catchingUp;
    const caller: Caller = found?.audience ? incoming.origin : access.identify(incoming.origin, offered);
    verifiedPrefix = caller.token ? prefix : "";
    if (!found) throw refuse("no-route");

    if (!match) {
      const location = verifiedPrefix + redirect + target.search;
      return incoming.respond({ ...textReply("", "never"), status: 307, headers: ["Location", location] });
    }
    if (!route) throw refuse("bad-method", { method, allow: allowedMethods(match) });
    const call = new RoutedCall(incoming, match.params, query, caller, verifiedPrefix);

    const budget = route.writesWith && query.has(route.writesWith) ? "write" : route.budget;
    if (budget === "write" && method === "HEAD") throw refuse("bad-method", { method, allow: "GET" });
    metrics.countRequest(route.id);
    if (budget || route.isGuarded) access.checkMayEnter(caller);
    if (budget === "write") {
      // This comes before the budget, which a foreign page could otherwise drain.
      if (isUnasked(headers, settings, !!caller.token)) throw refuse("unasked-write");
      if (caller.token?.readOnly) throw refuse("read-only-token");
    }
    traffic.countCall(call, budget);
    const spending = budget ? budgets[budget].spend(caller, clock()) : "";
    call.warning = typeof spending === "string" ? spending : await spending;

    const startedAt = performance.now();
    const outcome = await route.handle(call, service);
    if ("channels" in outcome) return waiters.park(call, outcome);
    if (budget) metrics.timeRequest(budget, performance.now() - startedAt);
    call.answer(outcome);
  } catch (error) {
    incoming.fail(error, verifiedPrefix);
  }
}

/** Hides an operator's route from callers who lack its token. */
function ifVisible(
  match: Match<Route> | undefined,
  headers: IncomingHttpHeaders,
  { access }: Service,
): Match<Route> | undefined {
  return !match?.audience || access.isOperator(match.audience, headers) ? match : undefined;
}
