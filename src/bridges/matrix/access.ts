import { roomPlace } from "../../client/internal.ts";
import { isObject } from "../../protocol/json.ts";
import { isMailbox, isPrivate } from "../../protocol/names.ts";
import { quote } from "../../protocol/text.ts";
import type { Bridge } from "../core/bridge.ts";
import { MAX_ROOMS } from "../core/relay.ts";
import { retry } from "../core/retry.ts";
import type { Table } from "../core/state.ts";
import { FORBIDDEN, type Homeserver, path } from "./homeserver.ts";

export interface PortalOptions {
  homeserver: Homeserver;
  /** The homeserver's name, as in `@user:<domain>`. */
  domain: string;
  /** The allowed user ids. {@link ANYONE} makes all but `mb-` and `p-` rooms public. */
  invite: string[];
  /** The user ids that may kick, ban and redact. They count as invited. */
  moderators: string[];
}

export const ANYONE = "anyone";

/** Leaves space for Matrix rooms that were upgraded, or removed from --rooms. */
export const MAX_KNOWN_ROOMS = 10 * MAX_ROOMS;

const MODERATOR = 50;
const ADMIN = 100;
/** Only the operator decides who gets in, but any member may set the topic, as on Technocore. */
export const POWER_LEVELS = {
  invite: ADMIN,
  // This replaces the homeserver's defaults, so the admin-only events are repeated.
  events: {
    "m.room.topic": 0,
    "m.room.encryption": ADMIN,
    "m.room.history_visibility": ADMIN,
    "m.room.join_rules": ADMIN,
    "m.room.power_levels": ADMIN,
    "m.room.server_acl": ADMIN,
    "m.room.tombstone": ADMIN,
  },
};

/** Who may be in the Matrix side of one room, and who moderates it. */
export class Access {
  readonly isInviteOnly: boolean;
  readonly #bridge: Bridge;
  readonly #room: string;
  readonly #options: PortalOptions;
  readonly #guests: string[];
  readonly #invited: Table<string[]>;
  readonly #appointed: Table<{ roomId: string; moderators: string[] }>;

  constructor(bridge: Bridge, room: string, options: PortalOptions) {
    this.isInviteOnly = isMailbox(room) || isPrivate(room) || !options.invite.includes(ANYONE);
    this.#bridge = bridge;
    this.#room = room;
    this.#options = options;
    this.#guests = [...options.invite, ...options.moderators].filter((user) => user !== ANYONE);
    this.#invited = bridge.state.table("invited", MAX_KNOWN_ROOMS);
    this.#appointed = bridge.state.table("moderators", MAX_KNOWN_ROOMS);
  }

  admits(user: string): boolean {
    return !this.isInviteOnly || this.#guests.includes(user);
  }

  /** Applies the current options to a Matrix room. Call this before anything is delivered there. */
  async apply(roomId: string): Promise<void> {
    const { homeserver } = this.#options;
    await this.#appointModerators(roomId);
    const rules = path`v3/rooms/${roomId}/state/m.room.join_rules/`;
    const join_rule = this.isInviteOnly ? "invite" : "public";
    if ((await homeserver("GET", rules)).join_rule !== join_rule)
      await homeserver("PUT", rules, { body: { join_rule } });
    if (!this.isInviteOnly) return;
    await this.#kickStrangers(roomId);
    this.#syncInvitations(roomId);
  }

  /** @returns false for M_FORBIDDEN, the answer to inviting a member or kicking a non-member or an admin. */
  async changeMembership(action: "invite" | "kick", roomId: string, user: string): Promise<boolean> {
    const request = { body: { user_id: user }, expected: FORBIDDEN };
    return !(await this.#options.homeserver("POST", path`v3/rooms/${roomId}/${action}`, request)).errcode;
  }

  /**
   * Changes only the levels of users who were added to or removed from the list, so that levels given by
   * hand stay. It writes once in every new room, which shows whether the bridge has power there.
   */
  async #appointModerators(roomId: string): Promise<void> {
    const { homeserver, moderators } = this.#options;
    const { roomId: lastRoomId, moderators: before = [] } = this.#appointed.get(this.#room) ?? {};
    if (lastRoomId === roomId && String(before) === String(moderators)) return;
    const endpoint = path`v3/rooms/${roomId}/state/m.room.power_levels/`;
    const levels = await homeserver("GET", endpoint);
    const users = isObject(levels.users) ? levels.users : {};
    for (const user of before)
      if (!moderators.includes(user) && users[user] === MODERATOR) delete users[user];
    for (const user of moderators)
      if (!before.includes(user)) users[user] = Math.max(Number(users[user] ?? 0), MODERATOR);
    // Rooms that version 0.1.0 created would let a moderator invite, and make the room public.
    const events = { ...POWER_LEVELS.events, ...(isObject(levels.events) && levels.events) };
    const body = { ...levels, users, events, invite: POWER_LEVELS.invite };
    if ((await homeserver("PUT", endpoint, { body, expected: FORBIDDEN })).errcode)
      throw new Error(`the bridge has no power in ${roomId}. Give @tc_bridge level ${ADMIN} there`);
    this.#appointed.set(this.#room, { roomId, moderators });
  }

  async #kickStrangers(roomId: string): Promise<void> {
    const { homeserver, domain } = this.#options;
    const { joined } = await homeserver("GET", path`v3/rooms/${roomId}/joined_members`);
    for (const user of Object.keys(joined ?? {})) {
      const isOurs = user.startsWith("@tc_") && user.endsWith(`:${domain}`);
      if (isOurs || this.admits(user)) continue;
      const outcome = (await this.changeMembership("kick", roomId, user)) ? "removed" : "may not remove";
      this.#bridge.report(
        `${outcome} ${quote(user)} from the Matrix side of ${roomPlace(this.#room).label}: see --invite`,
      );
    }
  }

  /** Invites new users and kicks removed ones, in parallel so that a dead server delays nobody else. */
  #syncInvitations(roomId: string): void {
    const invited = new Set(this.#invited.get(roomId));
    for (const user of new Set([...this.#guests, ...invited])) {
      if (this.#guests.includes(user) && invited.has(user)) continue;
      const action = invited.has(user) ? "kick" : "invite";
      this.#bridge.spawn(async () => {
        await retry(this.#bridge, `to ${action} ${user}`, () => this.changeMembership(action, roomId, user));
        if (!invited.delete(user)) invited.add(user);
        this.#invited.set(roomId, [...invited]);
      });
    }
  }
}
