import { isPrivate } from "../../protocol/names.ts";
import type { Bridge } from "../core/bridge.ts";
import { busy, type Handler, json, type ListenOptions, listen, plain, type Reply } from "../core/listener.ts";
import { Lookups } from "../core/lookups.ts";
import { watchRedactions } from "../core/redactions.ts";
import { checkRoomCount, relay } from "../core/relay.ts";
import { Accounts, accountList } from "./accounts.ts";
import { Deliveries } from "./deliveries.ts";
import { Followers } from "./followers.ts";
import { Inbox } from "./inbox.ts";
import { Peers } from "./peers.ts";
import { Posts } from "./posts.ts";
import { Site } from "./site.ts";
import { ACTIVITY_STREAMS, type Json, MEDIA_TYPE } from "./vocabulary.ts";

export interface FederationOptions extends ListenOptions {
  rooms: string[];
  /** Accounts and hosts whose posts are written to the rooms. */
  writers: string[];
  block: string[];
  allowPrivateTargets?: boolean | undefined;
}

interface Parts {
  site: Site;
  posts: Posts;
  followers: Followers;
  /** Brings a Note up to date with its room before a stranger is shown it. */
  recheck(key: string): Promise<void>;
}

/** Strangers' requests must leave most of the read budget to the relays. */
const STRANGERS_BUDGET_SHARE = 1 / 6;
const MAX_WAITING_STRANGERS = 1024;

const NOT_FOUND = plain(
  404,
  "nothing has this id. Find a room at /.well-known/webfinger?resource=acct:<room>@<host>.",
);

/** Runs an ActivityPub server on which each room is a group, and gives the groups' handles. */
export async function startFederation(bridge: Bridge, options: FederationOptions): Promise<string[]> {
  const { rooms, allowPrivateTargets } = options;
  if (rooms.some(isPrivate))
    throw new Error("a p- room cannot be published: its name is its secret. Check --rooms.");
  checkRoomCount(rooms);
  const mayWrite = accountList("--writers", options.writers);
  const isBlocked = accountList("--block", options.block);

  const origin = await listen(bridge, options, async (origin) => {
    const site = new Site(bridge.state, origin, rooms);
    const peers = new Peers({ signal: bridge.signal, allowPrivateTargets }, site.keyOf(site.application));
    const parts = { site, posts: new Posts(bridge, site), followers: new Followers(bridge.state) };
    const deliveries = new Deliveries(bridge, { ...parts, peers });
    // The followers of a room that is left out are kept, since they could not be told to follow again.
    deliveries.unfollow(isBlocked);
    const accounts = new Accounts(peers, bridge.report);
    const inbox = new Inbox(bridge, { ...parts, accounts, deliveries, mayWrite, isBlocked });
    for (const room of rooms)
      await relay(bridge, room, (delivery) =>
        deliveries.announce(room, () => parts.posts.addMessage(delivery)),
      );
    watchRedactions(
      bridge,
      () => parts.posts.keptNotes().filter(({ room }) => rooms.includes(room)),
      (note) => deliveries.retract(note),
    );
    return route({ ...parts, recheck: recheckForStrangers(bridge, deliveries) }, inbox);
  });
  return rooms.map((room) => `@${room}@${new URL(origin).host}`);
}

function recheckForStrangers(bridge: Bridge, deliveries: Deliveries): Parts["recheck"] {
  const lookups = new Lookups(bridge, STRANGERS_BUDGET_SHARE);
  let waiting = 0;
  return async (key) => {
    if (waiting >= MAX_WAITING_STRANGERS) throw busy("too many posts are being looked up.");
    waiting++;
    try {
      await deliveries.recheck(key, lookups);
    } catch {
      // The relay reports a server that is down.
      throw busy("the room cannot be read just now.");
    } finally {
      waiting--;
    }
  };
}

function route(parts: Parts, inbox: Inbox): Handler {
  const { site } = parts;
  return async (request) => {
    const { method, url } = request;
    const id = site.origin + url.pathname;
    const owner = /^(.*)\/inbox$/.exec(id)?.[1];
    if (owner === site.origin || (owner && site.actorAt(owner)))
      return method === "POST"
        ? inbox.receive(request)
        : plain(405, "POST activities here.", { allow: "POST" });
    if (method !== "GET" && method !== "HEAD")
      return plain(405, "only an inbox takes a POST.", { allow: "GET, HEAD" });
    return url.pathname === "/.well-known/webfinger" ? finger(site, url) : dereference(parts, id);
  };
}

function finger(site: Site, { searchParams }: URL): Reply {
  const resource = searchParams.get("resource");
  if (!resource) return plain(400, "add ?resource=acct:<room>@<host>.");
  const found = site.finger(resource);
  const reply = found ? json(found, 200, "application/jrd+json") : NOT_FOUND;
  // RFC 7033 §5.
  return { ...reply, headers: { ...reply.headers, "access-control-allow-origin": "*" } };
}

async function dereference({ site, posts, followers, recheck }: Parts, id: string): Promise<Reply> {
  const found = (document: Json): Reply =>
    json({ "@context": ACTIVITY_STREAMS, id, ...document }, 200, MEDIA_TYPE);
  const actor = site.actorAt(id);
  if (actor) return found(site.describe(actor));

  const room = site.rooms.find((each) => id.startsWith(`${site.group(each).id}/`));
  const [, owner = "", collection] = /^(.*)\/(outbox|followers)$/.exec(id) ?? [];
  if (collection === "outbox" && site.actorAt(owner)) {
    const orderedItems = room ? posts.recent(room) : [];
    return found({ type: "OrderedCollection", totalItems: orderedItems.length, orderedItems });
  }
  if (!room) return NOT_FOUND;
  // Who follows is not told. Lemmy wants the list all the same.
  if (site.roomOf(owner))
    return found({ type: "Collection", totalItems: followers.of(room).length, items: [] });

  await recheck(posts.keyOf(id));
  const document = posts.find(id);
  if (document === "gone") return plain(410, "the room no longer has this message.");
  return document ? found(document) : NOT_FOUND;
}
