import dns from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

/** Some name servers answer for only one of IPv4 and IPv6 (RFC 8305 §3). */
const OTHER_FAMILY_WAIT_MS = 250;

async function addressesOf(hostname: string): Promise<string[]> {
  const queries = [dns.promises.resolve4(hostname), dns.promises.resolve6(hostname)];
  await Promise.any(queries).catch(() => {});
  const tooLate = sleep(OTHER_FAMILY_WAIT_MS, [], { ref: false });
  const answers = queries.map((query) => Promise.race([query, tooLate]).catch(() => []));
  return (await Promise.all(answers)).flat();
}

/**
 * Queries DNS directly, ignoring the hosts file. Node runs only two `getaddrinfo` calls at a time, so two
 * domains with dead name servers would block every other lookup.
 */
export const lookUpInDns: LookupFunction = (hostname, options, found) => {
  // RFC 6761 §6.3 keeps this name out of DNS.
  if (hostname === "localhost") return dns.lookup(hostname, options, found);
  void addressesOf(hostname).then((addresses) => {
    const all = addresses.map((address) => ({ address, family: isIP(address) }));
    const [first] = all;
    if (!first) found(new Error(`DNS gave no address for ${hostname}`), []);
    else if (options.all) found(null, all);
    else found(null, first.address, first.family);
  });
};
