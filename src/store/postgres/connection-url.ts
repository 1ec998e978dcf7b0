import { StartupError } from "../startup-error.ts";

/** With `/`, `?` or `#` in a password, the rest of it is read as a path, which messages would then show. */
const SPILLED_PASSWORD = /^[^/]*\/\/[^/?#]*:[^/?#]*[/?#].*@/;
const SEVERAL_HOSTS = /^[^/]*\/\/(?:[^/?#]*@)?[^/?#@]*,[^/?#@]*(?:[/?#]|$)|[?&]host=[^&]*(?:,|%2C)/i;

/**
 * Turns a URL that is written for libpq, as those of hosted databases are, into one for our driver. Unlike in libpq,
 * `require` and `prefer` check the certificate, since the server's key crosses this link.
 * @throws {StartupError} if the driver would misread it.
 */
export function driverUrl(url: string): string {
  if (SPILLED_PASSWORD.test(url)) {
    throw new StartupError(
      "CHAT_DATABASE_URL has an @ after its host. Percent-encode /, ?, # and @ in the password and in parameters.",
    );
  }
  if (SEVERAL_HOSTS.test(url)) {
    throw new StartupError(
      "CHAT_DATABASE_URL names several hosts. Name one address that leads to the primary, such as a DNS name or a proxy: postgres://user@primary.example.org/technocore",
    );
  }
  const [base, search] = url.split(/\?(.*)/s);
  const query = new URLSearchParams(search);
  const usesSystemRoots = query.get("sslrootcert") === "system";
  if (usesSystemRoots) query.delete("sslrootcert");
  const mode = query.get("sslmode") ?? (usesSystemRoots ? "verify-full" : "");
  if (!usesSystemRoots && !["prefer", "require", "verify-ca"].includes(mode)) return url;
  if (query.has("uselibpqcompat")) return `${base}?${query}`;

  // With an authority of one's own, libpq checks who signed the certificate, and not the name in it.
  const checksOnlyAuthority = query.has("sslrootcert");
  query.set("sslmode", checksOnlyAuthority ? "verify-ca" : "verify-full");
  if (checksOnlyAuthority) query.set("uselibpqcompat", "true");
  return `${base}?${query}`;
}
