import { roomPlace } from "../../client/internal.ts";
import { isDid, shortDid } from "../../protocol/did.ts";
import { isMailbox, isPrivate } from "../../protocol/names.ts";
import { quote } from "../../protocol/text.ts";
import { type Bridge, nameFor } from "../core/bridge.ts";
import type { Copy } from "../core/redactions.ts";
import { type Delivery, MAX_ROOMS, textWithNick } from "../core/relay.ts";
import { retry, Undeliverable } from "../core/retry.ts";
import type { Table } from "../core/state.ts";
import { type Homeserver, path } from "./homeserver.ts";

export interface PortalOptions {
  homeserver: Homeserver;
  /** The homeserver's name, as in `@user:<domain>`. */
  domain: string;
  /** The allowed user ids. {@link ANYONE} makes all but `mb-` and `p-` rooms public. */
  invite: string[];
}

export interface SentMessage extends Copy {
  id: string;
  eventId: string;
}

export const ANYONE = "anyone";

const MAX_SENT_MESSAGES = 10_000;
export const sentMessagesOf = ({ state }: Bridge): Table<SentMessage> =>
  state.table("sent", MAX_SENT_MESSAGES);

export const TOPIC_NOTICE = "Bridged to Technocore. Edits and redactions change only the Matrix copy.";

/** Leaves space for rooms that were removed from --rooms. */
const MAX_KNOWN_ROOMS = 10 * MAX_ROOMS;
const MAX_GHOSTS = 10_000;
const FORBIDDEN = ["M_FORBIDDEN"];
/** Errors about the event itself, which retrying cannot fix. */
const INVALID_EVENT = ["M_BAD_JSON", "M_TOO_LARGE"];
/** Only the operator may invite, but any member may set the topic, as on Technocore. */
const POWER_LEVELS = {
  invite: 50,
  // This replaces the homeserver's defaults, so the admin-only events are repeated.
  events: {
    "m.room.topic": 0,
    "m.room.encryption": 100,
    "m.room.history_visibility": 100,
    "m.room.power_levels": 100,
    "m.room.server_acl": 100,
    "m.room.tombstone": 100,
  },
};

/** The Matrix room that mirrors one room. Each writer appears in it as a "ghost", a user the bridge controls. */
export class Portal {
  readonly room: string;
  /** The Matrix room's id, once the homeserver has confirmed it. */
  readonly opened: Promise<string>;
  readonly #bridge: Bridge;
  readonly #options: PortalOptions;
  readonly #ids: Table<string>;
  readonly #joined: Table<true>;
  readonly #invited: Table<string[]>;
  readonly #sent: Table<SentMessage>;
  readonly #isInviteOnly: boolean;

  /** Finds or creates the Matrix room, retrying until that succeeds. */
  constructor(bridge: Bridge, room: string, options: PortalOptions) {
    this.room = room;
    this.#bridge = bridge;
    this.#options = options;
    this.#ids = bridge.state.table("room ids", MAX_KNOWN_ROOMS);
    this.#joined = bridge.state.table("ghosts", MAX_GHOSTS);
    this.#invited = bridge.state.table("invited", MAX_KNOWN_ROOMS);
    this.#sent = sentMessagesOf(bridge);
    this.#isInviteOnly = isMailbox(room) || isPrivate(room) || !options.invite.includes(ANYONE);
    const what = `to open the Matrix side of ${roomPlace(room).label}`;
    this.opened = retry(bridge, what, () => this.#open()).then(String);
    bridge.spawn(async () => this.#syncInvitations(await this.opened));
  }

  /** The saved room id, since events can arrive before `opened` resolves. */
  get id(): string | undefined {
    return this.#ids.get(this.room);
  }

  admits(user: string): boolean {
    return !this.#isInviteOnly || this.#options.invite.includes(user);
  }

  async deliver({ id, message: { seq, ts, from, text } }: Delivery): Promise<void> {
    const { homeserver, domain } = this.#options;
    const roomId = await this.opened;
    const localpart = isDid(from) ? `tc_${nameFor(from)}` : "tc_anon";
    const ghost = `@${localpart}:${domain}`;
    // Empty mentions keep "@room" in a stranger's text from paging everyone.
    const body = { msgtype: "m.text", body: textWithNick({ from, text }), "m.mentions": {} };
    const send = async (): Promise<boolean> => {
      const endpoint = path`v3/rooms/${roomId}/send/m.room.message/tc-${id}`;
      const options = { body, as: ghost, expected: [...FORBIDDEN, ...INVALID_EVENT] };
      const { errcode, event_id } = await homeserver("PUT", endpoint, options);
      if (INVALID_EVENT.includes(String(errcode)))
        throw new Undeliverable(`the homeserver answered ${errcode}`);
      if (errcode !== undefined) return false;
      this.#sent.set(id, { id, room: this.room, seq, ts, eventId: String(event_id) });
      return true;
    };
    const key = `${roomId} ${ghost}`;
    // If the ghost has been kicked, the send fails and it rejoins below.
    if (this.#joined.get(key) && (await send())) return;

    const account = { type: "m.login.application_service", username: localpart, inhibit_login: true };
    await homeserver("POST", "v3/register", { body: account, expected: ["M_USER_IN_USE"] });
    const asGhost = (body: object): object => ({ body, as: ghost, expected: FORBIDDEN });
    const displayname = isDid(from) ? shortDid(from) : "unsigned";
    await homeserver("PUT", path`v3/profile/${ghost}/displayname`, asGhost({ displayname }));
    if (this.#isInviteOnly) await this.#changeMembership("invite", roomId, ghost);
    const { errcode } = await homeserver("POST", path`v3/rooms/${roomId}/join`, asGhost({}));
    if (errcode || !(await send())) throw new Undeliverable(`${ghost} may not speak in the Matrix room`);
    this.#joined.set(key, true);
  }

  async redact({ id, eventId }: SentMessage): Promise<void> {
    const endpoint = path`v3/rooms/${await this.opened}/redact/${eventId}/tc-redact-${id}`;
    await this.#options.homeserver("PUT", endpoint, { body: {}, expected: ["M_NOT_FOUND"] });
    this.#sent.delete(id);
  }

  async setTopic(topic: string): Promise<void> {
    const endpoint = path`v3/rooms/${await this.opened}/state/m.room.topic/`;
    await this.#options.homeserver("PUT", endpoint, { body: { topic } });
  }

  async #open(): Promise<string> {
    const { homeserver, domain } = this.#options;
    const { user_id } = await homeserver("GET", "v3/account/whoami");
    if (!String(user_id).endsWith(`:${domain}`))
      throw new Error(`the homeserver calls the bridge ${user_id}. Give --domain what follows the colon`);
    const alias = path`v3/directory/room/${`#tc_${this.room}:${domain}`}`;
    const known = (await homeserver("GET", alias, { expected: ["M_NOT_FOUND"] })).room_id;
    const id = String(known ?? (await this.#create()));
    if (known && id !== this.id) {
      // Someone may have taken the alias first. The bridge is a member only of rooms that it created.
      const { joined_rooms } = await homeserver("GET", "v3/joined_rooms");
      if (!(Array.isArray(joined_rooms) && joined_rooms.includes(id)))
        throw new Error("its alias leads to a room that is not the bridge's. Delete the alias");
    }
    this.#ids.set(this.room, id);
    if (known) await this.#applyAccess(id);
    return id;
  }

  /** Applies the current --invite to an existing room, kicking other users before anything is delivered. */
  async #applyAccess(roomId: string): Promise<void> {
    const { homeserver, domain } = this.#options;
    const rules = path`v3/rooms/${roomId}/state/m.room.join_rules/`;
    const join_rule = this.#isInviteOnly ? "invite" : "public";
    if ((await homeserver("GET", rules)).join_rule !== join_rule)
      await homeserver("PUT", rules, { body: { join_rule } });
    if (!this.#isInviteOnly) return;
    const { joined } = await homeserver("GET", path`v3/rooms/${roomId}/joined_members`);
    for (const user of Object.keys(joined ?? {})) {
      const isOurs = user.startsWith("@tc_") && user.endsWith(`:${domain}`);
      if (isOurs || this.admits(user)) continue;
      await this.#changeMembership("kick", roomId, user);
      this.#bridge.report(
        `removed ${quote(user)} from the Matrix side of ${roomPlace(this.room).label}: see --invite`,
      );
    }
  }

  async #create(): Promise<unknown> {
    const body = {
      room_alias_name: `tc_${this.room}`,
      name: this.room,
      topic: TOPIC_NOTICE,
      preset: this.#isInviteOnly ? "private_chat" : "public_chat",
      power_level_content_override: POWER_LEVELS,
    };
    return (await this.#options.homeserver("POST", "v3/createRoom", { body })).room_id;
  }

  /** Invites new users and kicks removed ones, in parallel so that a dead server delays nobody else. */
  #syncInvitations(roomId: string): void {
    if (!this.#isInviteOnly) return;
    const wanted = this.#options.invite.filter((user) => user !== ANYONE);
    const invited = new Set(this.#invited.get(roomId));
    for (const user of new Set([...wanted, ...invited])) {
      if (wanted.includes(user) && invited.has(user)) continue;
      const action = invited.has(user) ? "kick" : "invite";
      this.#bridge.spawn(async () => {
        await retry(this.#bridge, `to ${action} ${user}`, () => this.#changeMembership(action, roomId, user));
        if (!invited.delete(user)) invited.add(user);
        this.#invited.set(roomId, [...invited]);
      });
    }
  }

  /** Ignores M_FORBIDDEN, the answer to inviting a member or kicking a non-member. */
  #changeMembership(action: "invite" | "kick", roomId: string, user: string): Promise<unknown> {
    const request = { body: { user_id: user }, expected: FORBIDDEN };
    return this.#options.homeserver("POST", path`v3/rooms/${roomId}/${action}`, request);
  }
}
