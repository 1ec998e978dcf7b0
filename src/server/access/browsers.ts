import type { IncomingHttpHeaders } from "node:http";
import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { refuse } from "../../rules/refusals.ts";
import type { Settings } from "../settings/settings.ts";
import { allowsOrigin } from "./cors.ts";

// Any web page can make a browser send a GET, and here a GET can write. These checks tell such
// requests from those that a person or a program meant to send.

const BROWSER_ENGINE = /^Mozilla\/.*(?:AppleWebKit|Gecko)\//;
/** Nobody can register these in the public DNS: single labels, and the suffixes of private networks. */
const LOCAL_NAME = /^[^.]+$|\.(?:localhost|local|internal|home\.arpa)$/;

/**
 * Recognises a browser that sent no `Sec-Fetch-` headers, which go only to HTTPS and loopback addresses.
 * A page can withhold its `Referer`, but cannot remove `Accept-Language` or change `Accept-Encoding`, and
 * browsers offer Brotli only where they also send `Sec-Fetch-`. A program that merely copies a browser's
 * `User-Agent` differs in one of these.
 */
function isBrowserWithoutMetadata(headers: IncomingHttpHeaders): boolean {
  if (headers["accept-language"] === undefined || headers["sec-fetch-mode"] !== undefined) return false;
  const agent = headers["user-agent"] ?? "";
  return (
    BROWSER_ENGINE.test(agent) &&
    !/\bcompatible\b/.test(agent) &&
    !/\bbr\b/.test(`${headers["accept-encoding"]}`)
  );
}

/**
 * Whether a prefetch or a page of a foreign origin may have caused this request.
 * @param hasToken a foreign page knows no token, so a browser that has one and names no page is trusted.
 */
export function isUnasked(headers: IncomingHttpHeaders, settings: Settings, hasToken = false): boolean {
  const purpose = headers["sec-purpose"] ?? headers.purpose;
  if (purpose && /prefetch/i.test(String(purpose))) return true;
  const site = headers["sec-fetch-site"];
  if (site === "same-origin" || site === "none") return false;
  const page = headers.origin ?? headers.referer;
  if (site === undefined && page === undefined && (hasToken || !isBrowserWithoutMetadata(headers)))
    return false;
  const url = page === undefined ? null : URL.parse(page);
  if (allowsOrigin(headers.origin ?? url?.origin, settings.corsOrigins)) return false;
  if (site !== undefined || !url) return true;
  return url.host !== headers.host?.toLowerCase() && url.origin !== URL.parse(settings.publicUrl)?.origin;
}

/**
 * Guards against DNS rebinding: a page can point its own domain at this server and then read and
 * write as if it were ours, but its requests still carry that domain as `Host`.
 *
 * A server on loopback knows all its names and refuses any other. Elsewhere, programs may use any
 * name, and only a browser on plain HTTP is limited to names that an outsider cannot own. HTTPS and
 * access tokens each stop the attack by themselves.
 */
export function createHostCheck(
  settings: Settings,
  isLoopback: boolean,
): (headers: IncomingHttpHeaders) => void {
  const names = ["localhost", settings.publicUrl && new URL(settings.publicUrl).hostname].filter(Boolean);
  let lastAccepted: string | undefined;
  return (headers) => {
    const { host } = headers;
    if (host === lastAccepted || host === undefined) return;
    if (!isLoopback && (settings.access !== "open" || !isBrowserWithoutMetadata(headers))) return;
    const name = host.toLowerCase().replace(/:\d*$/, "");
    const address = name.replace(/^\[(.*)\]$/, "$1");
    const isOurs = isIP(address)
      ? !(isLoopback && isLoopbackInDisguise(address))
      : !isLoopback && LOCAL_NAME.test(name);
    if (!isOurs && !names.includes(name)) throw refuse("bad-host", host);
    lastAccepted = host;
  };
}

/** `0.0.0.0`, `::` and `::ffff:127.0.0.1` lead to this machine, but browsers do not treat them as loopback. */
function isLoopbackInDisguise(address: string): boolean {
  return ipaddr.isValid(address) && ["unspecified", "ipv4Mapped"].includes(ipaddr.parse(address).range());
}
