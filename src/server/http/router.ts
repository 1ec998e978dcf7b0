import type { Audience } from "../access/access.ts";
import type { Call } from "./call.ts";
import { decodeSegment, type Query } from "./target.ts";

const METHODS = ["GET", "HEAD", "POST"];
const TAKES_THE_REST = ["text", "value"];

interface Routable {
  method: string;
  path: string;
  needs?: string;
  budget?: string;
  audience?: Audience;
}

interface Resource<Route> extends Pick<Routable, "needs" | "audience"> {
  segments: { name: string; isParameter: boolean }[];
  takesTheRest: boolean;
  operations: Map<string, Route>;
}

export interface Match<Route> extends Pick<Resource<Route>, "audience" | "operations"> {
  params: Call["params"];
}

export function allowedMethods({ operations }: Match<Routable>): string {
  return METHODS.filter((method) => operations.has(method)).join(", ");
}

/** Finds a path in the route table. Of two that match, the earlier one wins. */
export class Router<Route extends Routable> {
  readonly #byFirstSegment = new Map<string, Resource<Route>[]>();
  /** A path is split no further than this, since any more slashes are part of a text or value. */
  readonly #mostSegments: number;

  constructor(routes: readonly Route[]) {
    const resources = new Map<string, Resource<Route>>();
    for (const route of routes) {
      const resource = resources.get(route.path) ?? this.#add(route);
      resources.set(route.path, resource);
      resource.operations.set(route.method, route);
      if (route.method === "GET" && route.budget !== "write") resource.operations.set("HEAD", route);
    }
    this.#mostSegments = Math.max(...[...resources.values()].map(({ segments }) => segments.length));
  }

  match(path: string, query: Query): Match<Route> | undefined {
    if (path[0] !== "/") return undefined;
    // Splitting comes before decoding, so an encoded slash is never a separator.
    const pieces = path.slice(1).split("/", this.#mostSegments + 1);
    for (const resource of this.#byFirstSegment.get(decodeSegment(pieces[0] ?? "")) ?? []) {
      const params = bind(resource, pieces, path);
      if (params && (!resource.needs || query.has(resource.needs)))
        return { operations: resource.operations, audience: resource.audience, params };
    }
    return undefined;
  }

  fixTrailingSlash(path: string, query: Query): string | undefined {
    let end = path.length;
    while (end > 1 && path[end - 1] === "/") end--;
    const candidate = end < path.length ? path.slice(0, end) : `${path}/`;
    return path !== "" && this.match(candidate, query) ? candidate : undefined;
  }

  #add({ path, needs, audience }: Route): Resource<Route> {
    const segments = path
      .slice(1)
      .split("/")
      .map((piece) => ({ name: piece.replace(/[{}]/g, ""), isParameter: piece.startsWith("{") }));
    const last = segments.at(-1);
    const takesTheRest = !!last?.isParameter && TAKES_THE_REST.includes(last.name);
    const resource = { segments, takesTheRest, needs, audience, operations: new Map() };
    const first = segments[0]?.name ?? "";
    this.#byFirstSegment.set(first, [...(this.#byFirstSegment.get(first) ?? []), resource]);
    return resource;
  }
}

function bind(
  { segments, takesTheRest }: Resource<Routable>,
  pieces: string[],
  path: string,
): Call["params"] | undefined {
  if (takesTheRest ? pieces.length < segments.length : pieces.length !== segments.length) return undefined;
  const params: Record<string, string> = {};
  let index = 0;
  let offset = 1;
  for (const { name, isParameter } of segments) {
    const piece = pieces[index++] ?? "";
    if (takesTheRest && index === segments.length) params[name] = decodeSegment(path.slice(offset));
    else if (isParameter && piece !== "") params[name] = decodeSegment(piece);
    else if (isParameter || decodeSegment(piece) !== name) return undefined;
    offset += piece.length + 1;
  }
  // A seq must be digits, or `/r/<room>/<seq>` would match any last segment.
  return params.seq === undefined || /^\d+$/.test(params.seq) ? (params as Call["params"]) : undefined;
}
