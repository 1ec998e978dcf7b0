import type { IncomingMessage } from "node:http";
import { isIPv4 } from "node:net";
import ipaddr from "ipaddr.js";
import { LRUCache } from "lru-cache";
import { digest } from "../../rules/digest.ts";
import { detach } from "../../store/utf8.ts";
import type { Connection } from "../load/connections.ts";
import type { Settings } from "../settings/settings.ts";
import type { Origin } from "./access.ts";
import { isUnasked } from "./browsers.ts";

const MAX_CACHED_ADDRESSES = 20_000;
const LONGEST_ADDRESS = 64;
const WITH_PORT = /^(?:\[(.+)\](?::\d+)?|([\d.]+):\d+)$/;

/** Decides which client a request counts as, and so whose budgets it spends. */
export function createClientIdentifier(
  settings: Settings,
): (request: IncomingMessage, connection: Connection) => Origin {
  const { clientIpHeader, trustedHops } = settings;
  const identities = new LRUCache<string, Origin>({ max: MAX_CACHED_ADDRESSES });
  const originOf = (address: string): Origin => {
    if (address.length > LONGEST_ADDRESS) return { client: digest(address), address: undefined };
    let identity = identities.get(address);
    if (identity === undefined) {
      identity = identify(address);
      identities.set(detach(address), identity);
    }
    return identity;
  };
  const senderOf = ({ headers, socket }: IncomingMessage, connection: Connection): Origin => {
    // A caller can put anything at the left of the list. Only what trusted proxies appended counts.
    const entries = clientIpHeader === "" ? undefined : headers[clientIpHeader]?.toString().split(",");
    const forwarded = entries?.[Math.max(0, entries.length - trustedHops)]?.trim();
    if (forwarded) return originOf(forwarded);
    connection.peer ??= originOf(socket.remoteAddress ?? "");
    return connection.peer;
  };
  return (request, connection) => {
    const sender = senderOf(request, connection);
    // A foreign page shares its visitor's address, and must not use up the budgets and slots of the agents there.
    return isUnasked(request.headers, settings) ? { ...sender, client: `pages at ${sender.client}` } : sender;
  };
}

/** One household has a whole IPv6 /64, so that is one client. */
function identify(entry: string): Origin {
  const address = entry.replace(WITH_PORT, "$1$2");
  if (!isIPv4(address) && !ipaddr.IPv6.isValid(address)) return { client: digest(entry), address: undefined };
  const parsed = ipaddr.process(address);
  const client =
    parsed instanceof ipaddr.IPv6 ? `${parsed.parts.slice(0, 4).join(":")}/64` : parsed.toString();
  return { client, address: parsed };
}
