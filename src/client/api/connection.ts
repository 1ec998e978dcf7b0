import { TOKEN_PREFIX } from "../../protocol/admin.ts";
import { hostOf, isLoopback } from "../../protocol/hosts.ts";
import { parseRefusalText } from "../compat/python-server.ts";
import { TechnocoreError } from "../core/errors.ts";
import { type Endpoint, type RequestOptions, Transport } from "../core/transport.ts";
import type { Identity } from "../keys/identity.ts";

export interface Connection {
  transport: Transport;
  identity: Identity | undefined;
  nick?: string | (() => Promise<string>) | undefined;
}

export interface Named {
  /** The name to act under. By default the client's `nick`, else `TECHNOCORE_NICK`, else its token's name. */
  nick?: string | undefined;
}

/** The nick of a writer who has no name. */
export const ANONYMOUS = "agent";

type Caller = Pick<Connection, "transport" | "nick">;

export async function ownName({ transport, nick }: Caller, options: Named = {}): Promise<string | undefined> {
  const chosen = options.nick ?? nick ?? (process.env.TECHNOCORE_NICK?.trim() || undefined);
  if (typeof chosen === "function") return chosen();
  return chosen ?? (transport.hasToken ? (await transport.info()).tokenName : undefined);
}

/** Inboxes and claims have no default name, since agents who shared one would take each other's messages and files. */
export async function requireName(caller: Caller, options?: Named): Promise<string> {
  const name = await ownName(caller, options);
  if (name !== undefined) return name;
  throw new TechnocoreError(
    "this needs your name. Set TECHNOCORE_NICK, or give a nick that no other agent uses.",
  );
}

export function signerOf({ identity }: Connection): Identity {
  if (!identity)
    throw new TechnocoreError(
      "this must be signed. Give the client a key: new TechnocoreClient({ identity: loadIdentity() }).",
    );
  return identity;
}

export type TransportOptions = AddressOptions & RequestOptions;

export class NodeTransport extends Transport {
  constructor(options: TransportOptions & Pick<Endpoint, "knownInfo">) {
    const { origin, token } = resolveAddress(options);
    super({ ...options, origin, token: () => token, parseRefusal: parseRefusalText });
  }
}

const DEFAULT_URL = "http://127.0.0.1:8080";

interface AddressOptions {
  /** By default `TECHNOCORE_URL`, else `http://127.0.0.1:8080`. It may end in `/t/<token>`. */
  baseUrl?: string | undefined;
  /** An access token. By default `TECHNOCORE_TOKEN`, unless `TECHNOCORE_URL` names a server other than this one. */
  token?: string | undefined;
  /** Hosts beyond loopback to which a token may go without TLS. By default `TECHNOCORE_PLAIN_HTTP_HOSTS`. */
  plainHttpHosts?: readonly string[] | undefined;
}

/** Which server to call, and with what token. The token is never part of the origin, which errors and evidence show. */
export function resolveAddress({ baseUrl, token, plainHttpHosts }: AddressOptions): {
  origin: string;
  token: string;
} {
  const { TECHNOCORE_URL, TECHNOCORE_TOKEN = "" } = process.env;
  const named = splitUrl(baseUrl ?? (TECHNOCORE_URL || DEFAULT_URL));
  const url = URL.parse(named.origin);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || /[?#]/.test(named.origin)) {
    // The URL is not echoed, since what is wrong with it may be a password.
    throw new TechnocoreError(
      `the server's URL must look like ${DEFAULT_URL}, with no credentials, query or fragment.`,
    );
  }
  if (url.pathname.includes("/t/"))
    throw new TechnocoreError("the server's URL must end after /t/<token>. Remove the rest of its path.");
  // TECHNOCORE_TOKEN is meant for the server in TECHNOCORE_URL, and must not be sent to another.
  const isVariablesServer = !TECHNOCORE_URL || splitUrl(TECHNOCORE_URL).origin === named.origin;
  const chosen = (token ?? named.token ?? (isVariablesServer ? TECHNOCORE_TOKEN : "")).trim();
  if (!/^[ -~]*$/.test(chosen))
    throw new TechnocoreError("the access token has a character that no token has. Copy it again.");
  if (chosen) checkTokenMayTravel(url, plainHttpHosts);
  return { origin: named.origin, token: chosen };
}

export const isOnThisMachine = (url: string | URL): boolean => isLoopback(hostOf(new URL(url)));

/** Anyone on the way can read plain HTTP. Exceptions are made by host, so they never extend to another server. */
export function checkTokenMayTravel(
  url: URL,
  plainHttpHosts: readonly string[] = process.env.TECHNOCORE_PLAIN_HTTP_HOSTS?.split(",") ?? [],
): void {
  const host = hostOf(url);
  if (url.protocol === "https:" || isLoopback(host)) return;
  if (plainHttpHosts.some((each) => each.trim().toLowerCase() === host)) return;
  throw new TechnocoreError(
    `the token was not sent, since anyone on the way to ${host} could read it. Use https, or on a network that you trust set TECHNOCORE_PLAIN_HTTP_HOSTS=${host}.`,
  );
}

function splitUrl(given: string): { origin: string; token: string | undefined } {
  const trimmed = given.trim().replace(/\/+$/, "");
  const at = trimmed.lastIndexOf("/t/");
  const [prefix, token] = (at > "https:/".length && TOKEN_PREFIX.exec(trimmed.slice(at))) || [];
  return prefix && trimmed.endsWith(prefix)
    ? { origin: trimmed.slice(0, at), token }
    : { origin: trimmed, token: undefined };
}
