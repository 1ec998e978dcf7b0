import { parseObject } from "../../protocol/json.ts";
import type { Bridge } from "../core/bridge.ts";
import { openInbound } from "../core/inbound.ts";
import { type Handler, HttpError, type Incoming, plain, type Reply } from "../core/listener.ts";
import type { Account, AccountList, Accounts } from "./accounts.ts";
import type { Deliveries, Parts } from "./deliveries.ts";
import { plainTextOf } from "./html.ts";
import type { ForeignPost } from "./posts.ts";
import { readSignature } from "./signatures.ts";
import {
  ACTIVITY,
  type Activity,
  FOLLOW,
  isPublic,
  isSameOrigin,
  type Json,
  nestsWithin,
  POST,
  REFERENCE,
} from "./vocabulary.ts";

interface InboxParts extends Parts {
  accounts: Accounts;
  deliveries: Deliveries;
  mayWrite: AccountList;
  isBlocked: AccountList;
}

/** Fits Lemmy's longest post, which comes as both HTML and Markdown. */
const MAX_ACTIVITY_BYTES = 256 * 1024;
const MAX_ACTIVITY_LEVELS = 32;
/** Plain text can be far longer than its HTML, as each quoted line gets a `>` for every level. */
const MAX_TEXT_LENGTH = 256 * 1024;

const ACCEPTED = plain(202, "accepted.");
const ignored = (why: string): Reply => plain(202, `ignored: ${why}`);

/** Handles all of the bridge's inboxes alike, since an activity names its own recipients. */
export function openInbox(bridge: Bridge, parts: InboxParts): Handler {
  const { site, posts, followers, accounts, deliveries, mayWrite, isBlocked } = parts;
  const write = openInbound<ForeignPost>(bridge, (room, post, seqs) =>
    deliveries.announce(room, () => posts.addForeign(room, post, seqs)),
  );

  async function receive(request: Incoming): Promise<Reply> {
    const body = await request.body(MAX_ACTIVITY_BYTES);
    const json = parseObject(body.toString());
    const activity = ACTIVITY.safeParse(json).data;
    if (!json || !activity)
      throw new HttpError(400, "send a JSON activity with an id, a type, an actor and an object.");
    if (!nestsWithin(MAX_ACTIVITY_LEVELS, json))
      throw new HttpError(400, `nest the activity at most ${MAX_ACTIVITY_LEVELS} levels deep.`);
    const { id, type, actor } = activity;
    if (!["Follow", "Undo", "Create", "Delete"].includes(type))
      return ignored("only Follow, Undo and Create have a meaning here.");
    if (!isSameOrigin(id, actor)) throw new HttpError(403, "an activity's id must be on its actor's server.");
    if (isSameOrigin(actor, site.origin))
      throw new HttpError(403, "the bridge's own actors do not write to it.");
    refuseIfBlocked({ id: actor });
    const signature = await readSignature(request, body);
    if (type === "Delete") return onDelete(activity);

    const account = await accounts.authenticate(actor, signature);
    refuseIfBlocked(account);
    if (type === "Follow") return onFollow(account, activity);
    return type === "Undo" ? onUndo(account, activity) : onCreate(account, activity, json);
  }

  function refuseIfBlocked(account: Parameters<AccountList>[0]): void {
    if (isBlocked(account)) throw new HttpError(403, "this bridge's operator has blocked you.");
  }

  function onFollow(account: Account, { id, object }: Activity): Reply {
    const room = site.roomOf(REFERENCE.safeParse(object).data ?? "");
    if (!room) throw new HttpError(403, "only a room of this bridge can be followed.");
    deliveries.follow(room, account, id);
    return ACCEPTED;
  }

  /** Lemmy gives the `Follow` inside an `Undo` a new id, so match by room as well as by id. */
  function onUndo(account: Account, { object }: Activity): Reply {
    const room = site.roomOf(FOLLOW.safeParse(object).data?.object ?? "");
    const follow = REFERENCE.safeParse(object).data;
    deliveries.unfollow(
      (follower) => follower.id === account.id && (follower.room === room || follower.follow === follow),
    );
    return ACCEPTED;
  }

  /** Mastodon broadcasts every account deletion, so only a follower's is verified with a request. */
  async function onDelete({ actor, object }: Activity): Promise<Reply> {
    const isActor = ({ id }: Account): boolean => id === actor;
    if (REFERENCE.safeParse(object).data !== actor) return ignored("a room's messages cannot be deleted.");
    if (followers.some(isActor) && (await accounts.isDeleted(actor))) deliveries.unfollow(isActor);
    return ACCEPTED;
  }

  async function onCreate(account: Account, activity: Activity, json: Json): Promise<Reply> {
    if (!mayWrite(account))
      throw new HttpError(403, "you may not write here. Ask the operator to add you to --writers.");
    const id = REFERENCE.safeParse(activity.object).data ?? "";
    if (!isSameOrigin(id, account.id)) throw new HttpError(403, "a post's id must be on its actor's server.");
    const post = POST.safeParse(activity.object === id ? await accounts.document(id) : activity.object).data;
    if (!post) return ignored("only a Note, a Page or an Article can be written to a room.");
    if (!post.attributedTo.includes(account.id))
      throw new HttpError(403, "a post must be attributed to its actor.");
    // A room is public, so a direct or followers-only post must not land in it.
    if (![...post.to, ...post.cc].some(isPublic)) return ignored("the post is not public.");

    // Mastodon addresses a reply to the Person, and not to the Group that boosted it.
    const addresses = [post, activity].flatMap(({ to, cc, audience }) => [...to, ...cc, ...audience]);
    const rooms = site.rooms.filter((room) => {
      const group = site.group(room).id;
      return addresses.includes(group) || post.inReplyTo.some((parent) => parent.startsWith(`${group}/`));
    });
    const text = plainTextOf(post);
    if (rooms.length === 0 || !text) return ignored("the post names no room, or has no text.");
    if (text.length > MAX_TEXT_LENGTH)
      throw new HttpError(413, "the post is too long as plain text. Send less.");
    for (const room of rooms) write(room, { id, author: account.handle, text }, { id, create: json });
    return ACCEPTED;
  }

  return receive;
}
