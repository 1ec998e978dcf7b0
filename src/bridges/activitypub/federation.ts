import { textForPeople } from "../core/bodies.ts";
import type { Bridge } from "../core/bridge.ts";
import {
  busy,
  type Handler,
  json,
  type ListenOptions,
  limitConcurrency,
  listen,
  plain,
  type Reply,
} from "../core/listener.ts";
import { createLookUp } from "../core/lookups.ts";
import { watchRedactions } from "../core/redactions.ts";
import { checkPublishable, checkRoomCount, relay } from "../core/relay.ts";
import { Accounts, accountList } from "./accounts.ts";
import { Deliveries, type Parts } from "./deliveries.ts";
import { discover, UNKNOWN_ID } from "./discovery.ts";
import { Followers } from "./followers.ts";
import { openInbox } from "./inbox.ts";
import { Peers } from "./peers.ts";
import { Posts } from "./posts.ts";
import { Site } from "./site.ts";
import { ACTIVITY_STREAMS, type Json, MEDIA_TYPE } from "./vocabulary.ts";

export interface FederationOptions extends ListenOptions {
  rooms: string[];
  writers: string[];
  block: string[];
  allowPrivateTargets?: boolean | undefined;
}

/** Anonymous requests must leave most of the read budget to the relays. */
const LOOKUP_BUDGET_SHARE = 1 / 6;
const MAX_LOOKUPS = 1024;

export async function startFederation(bridge: Bridge, options: FederationOptions): Promise<string[]> {
  const { rooms, allowPrivateTargets } = options;
  checkPublishable(rooms);
  checkRoomCount(rooms);
  const mayWrite = accountList("--writers", options.writers);
  const isBlocked = accountList("--block", options.block);

  const origin = await listen(bridge, options, async (origin) => {
    const site = new Site(bridge.state, origin, rooms);
    const peers = new Peers({ signal: bridge.signal, allowPrivateTargets }, site.keyOf(site.application));
    const parts = {
      site,
      peers,
      posts: new Posts(bridge.state, site),
      followers: new Followers(bridge.state),
    };
    const deliveries = new Deliveries(bridge, parts);
    // Followers of rooms no longer in --rooms are kept, in case the room is added again.
    deliveries.unfollow(isBlocked);
    const accounts = new Accounts(peers, bridge.report);
    const inbox = openInbox(bridge, { ...parts, accounts, deliveries, mayWrite, isBlocked });
    for (const room of rooms)
      await relay(bridge, room, async ({ epoch, message }) => {
        const text = await textForPeople(bridge, room, message);
        deliveries.announce(room, () => parts.posts.addMessage(room, epoch, { ...message, text }));
      });
    watchRedactions(
      bridge,
      rooms,
      () => parts.posts.copies(),
      (copy) => deliveries.retract(copy),
    );
    return route(bridge, parts, deliveries, inbox);
  });
  return rooms.map((room) => `@${room}@${new URL(origin).host}`);
}

function route(
  bridge: Bridge,
  { site, posts, followers }: Parts,
  deliveries: Deliveries,
  inbox: Handler,
): Handler {
  const lookUp = createLookUp(bridge, LOOKUP_BUDGET_SHARE);
  const limited = limitConcurrency(MAX_LOOKUPS, "too many posts are being looked up.");

  async function dereference(id: string): Promise<Reply> {
    const found = (document: Json): Reply =>
      json({ "@context": ACTIVITY_STREAMS, id, ...document }, 200, { "content-type": MEDIA_TYPE });
    const actor = site.actorAt(id);
    if (actor) return found(site.describe(actor));

    const room = site.rooms.find((each) => id.startsWith(`${site.group(each).id}/`));
    const [, owner = "", collection] = /^(.*)\/(outbox|followers)$/.exec(id) ?? [];
    if (collection === "outbox" && site.actorAt(owner)) {
      const orderedItems = room ? posts.recent(room) : [];
      return found({ type: "OrderedCollection", totalItems: orderedItems.length, orderedItems });
    }
    if (!room) return plain(404, UNKNOWN_ID);
    // Followers are private, but Lemmy requires the collection.
    if (site.roomOf(owner))
      return found({ type: "Collection", totalItems: followers.of(room).length, items: [] });

    await limited(() =>
      deliveries.recheck(posts.keyOf(id), lookUp).catch(() => {
        // The relay already reports a server that is down.
        throw busy("the room cannot be read just now.");
      }),
    );
    const document = posts.find(id);
    if (document === "gone") return plain(410, "the room no longer has this message.");
    return document ? found(document) : plain(404, UNKNOWN_ID);
  }

  return async (request) => {
    const { method, url } = request;
    const id = site.origin + url.pathname;
    const owner = /^(.*)\/inbox$/.exec(id)?.[1];
    if (owner === site.origin || (owner && site.actorAt(owner)))
      return method === "POST" ? inbox(request) : plain(405, "POST activities here.", { allow: "POST" });
    if (method !== "GET" && method !== "HEAD")
      return plain(405, "only an inbox takes a POST.", { allow: "GET, HEAD" });
    return discover(site, url) ?? dereference(id);
  };
}
