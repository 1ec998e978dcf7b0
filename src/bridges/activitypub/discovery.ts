import { PACKAGE } from "../core/libraries.ts";
import { json, plain, type Reply } from "../core/listener.ts";
import type { Site } from "./site.ts";

export const UNKNOWN_ID =
  "nothing has this id. Find a room at /.well-known/webfinger?resource=acct:<room>@<host>.";

/** RFC 7033 §5. */
const CORS = { "access-control-allow-origin": "*" };

const NODE_INFO_PATH = "/nodeinfo/2.1";
const NODE_INFO_SCHEMA = "http://nodeinfo.diaspora.software/ns/schema/2.1";
/** Lemmy stops delivering to a host whose NodeInfo has been missing for three days. */
const NODE_INFO = {
  version: "2.1",
  software: { name: "technocore", version: PACKAGE.version },
  protocols: ["activitypub"],
  services: { inbound: [], outbound: [] },
  openRegistrations: false,
  usage: { users: {} },
  metadata: {},
};

/** Answers a WebFinger or NodeInfo request, by which other servers find actors and learn what this one is. */
export function discover(site: Site, { pathname, searchParams }: URL): Reply | undefined {
  if (pathname === "/.well-known/webfinger") return webFinger(site, searchParams.get("resource"));
  if (pathname === "/.well-known/nodeinfo")
    return json({ links: [{ rel: NODE_INFO_SCHEMA, href: site.origin + NODE_INFO_PATH }] }, 200, CORS);
  if (pathname !== NODE_INFO_PATH) return undefined;
  return json(NODE_INFO, 200, {
    ...CORS,
    "content-type": `application/json; profile="${NODE_INFO_SCHEMA}#"`,
  });
}

function webFinger(site: Site, resource: string | null): Reply {
  if (!resource) return plain(400, "add ?resource=acct:<room>@<host>.");
  const found = site.webFinger(resource);
  if (!found) return plain(404, UNKNOWN_ID, CORS);
  return json(found, 200, { ...CORS, "content-type": "application/jrd+json" });
}
