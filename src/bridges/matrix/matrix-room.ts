import { roomPlace } from "../../client/internal.ts";
import type { Bridge } from "../core/bridge.ts";
import { retry } from "../core/retry.ts";
import type { Table } from "../core/state.ts";
import { Access, MAX_KNOWN_ROOMS, POWER_LEVELS, type PortalOptions } from "./access.ts";
import { FORBIDDEN, path } from "./homeserver.ts";

export const TOPIC_NOTICE = "Bridged to Technocore. Edits and redactions change only the Matrix copy.";

/**
 * Finds or creates the Matrix room that mirrors one room. An upgrade replaces a Matrix room with a new one, and
 * leaves a "tombstone" event in the old one that names it.
 */
export class MatrixRoom {
  readonly access: Access;
  readonly #bridge: Bridge;
  readonly #room: string;
  readonly #options: PortalOptions;
  /** For each room, the Matrix room that the bridge last entered. */
  readonly #ids: Table<string>;
  /** For each Matrix room on either side of an upgrade, the room that it mirrors. */
  readonly #upgraded: Table<string>;
  #opened = Promise.resolve("");

  constructor(bridge: Bridge, room: string, options: PortalOptions) {
    this.access = new Access(bridge, room, options);
    this.#bridge = bridge;
    this.#room = room;
    this.#options = options;
    this.#ids = bridge.state.table("room ids", MAX_KNOWN_ROOMS);
    this.#upgraded = bridge.state.table("upgraded rooms", MAX_KNOWN_ROOMS);
    this.#open();
  }

  /** The current id, once the room is ready for messages. After an upgrade, this waits for the new room. */
  get opened(): Promise<string> {
    return this.#opened;
  }

  /** Uses the saved ids, since events can arrive before `opened` resolves. */
  isCurrent(roomId: string): boolean {
    return this.#ids.get(this.#room) === roomId;
  }

  /** Also true of earlier and later versions, as events from both can arrive around an upgrade. */
  hasId(roomId: string): boolean {
    return this.isCurrent(roomId) || this.#upgraded.get(roomId) === this.#room;
  }

  /** Moves to the room that a tombstone names. */
  follow(roomId: string, replacement: string): void {
    this.#recordUpgrade(roomId, replacement);
    this.#open();
  }

  /** Looks for a tombstone that the homeserver has not sent yet, and follows it. */
  async followIfReplaced(roomId: string): Promise<boolean> {
    const replacement = await this.#replacementOf(roomId);
    if (replacement) this.follow(roomId, replacement);
    return replacement !== undefined;
  }

  /** Retries until the room is open, after any earlier opening has ended. */
  #open(): void {
    const what = `to open the Matrix side of ${roomPlace(this.#room).label}`;
    const enter = async (): Promise<string> => {
      const roomId = await this.#followUpgrades(await this.#find());
      await this.access.apply(roomId);
      return roomId;
    };
    this.#opened = this.#opened.then(() => retry(this.#bridge, what, enter)).then(String);
    // It rejects only when the bridge stops.
    this.#opened.catch(() => {});
  }

  async #find(): Promise<string> {
    const { homeserver, domain } = this.#options;
    const { user_id } = await homeserver("GET", "v3/account/whoami");
    if (!String(user_id).endsWith(`:${domain}`))
      throw new Error(`the homeserver calls the bridge ${user_id}. Give --domain what follows the colon`);
    const { joined_rooms } = await homeserver("GET", "v3/joined_rooms");
    const isJoined = (id: unknown): id is string => Array.isArray(joined_rooms) && joined_rooms.includes(id);
    const saved = this.#ids.get(this.#room);
    if (isJoined(saved)) return saved;

    const alias = path`v3/directory/room/${`#tc_${this.#room}:${domain}`}`;
    const known = (await homeserver("GET", alias, { expected: ["M_NOT_FOUND"] })).room_id;
    // Someone may have taken the alias first. The bridge is a member only of its own rooms.
    if (known && !isJoined(known))
      throw new Error("its alias leads to a room that is not the bridge's. Delete the alias");
    const roomId = String(known ?? (await this.#create()));
    this.#ids.set(this.#room, roomId);
    return roomId;
  }

  async #create(): Promise<unknown> {
    const body = {
      room_alias_name: `tc_${this.#room}`,
      name: this.#room,
      topic: TOPIC_NOTICE,
      preset: this.access.isInviteOnly ? "private_chat" : "public_chat",
      power_level_content_override: POWER_LEVELS,
    };
    return (await this.#options.homeserver("POST", "v3/createRoom", { body })).room_id;
  }

  /** Joins each replacement in turn, and returns the last. */
  async #followUpgrades(roomId: string, passed: string[] = []): Promise<string> {
    const replacement = await this.#replacementOf(roomId);
    if (!replacement) return roomId;
    if (passed.includes(replacement) || !this.#recordUpgrade(roomId, replacement))
      throw new Error(`${roomId} was replaced by a room that is already bridged. Correct its tombstone`);
    const request = { body: {}, expected: [...FORBIDDEN, "M_NOT_FOUND", "M_UNKNOWN"] };
    if ((await this.#options.homeserver("POST", path`v3/rooms/${replacement}/join`, request)).errcode)
      throw new Error(`it was replaced by ${replacement}, which the bridge cannot join. Invite @tc_bridge`);
    this.#ids.set(this.#room, replacement);
    return this.#followUpgrades(replacement, [...passed, roomId]);
  }

  async #replacementOf(roomId: string): Promise<string | undefined> {
    const endpoint = path`v3/rooms/${roomId}/state/m.room.tombstone/`;
    const { replacement_room } = await this.#options.homeserver("GET", endpoint, {
      expected: ["M_NOT_FOUND", ...FORBIDDEN],
    });
    return (typeof replacement_room === "string" && replacement_room) || undefined;
  }

  /** Refuses another room's Matrix room, or the admin of one room could read the other. */
  #recordUpgrade(roomId: string, replacement: string): boolean {
    const owner =
      this.#upgraded.get(replacement) ?? this.#ids.entries().find(([, id]) => id === replacement)?.[0];
    if (owner !== undefined && owner !== this.#room) return false;
    for (const id of [roomId, replacement]) this.#upgraded.set(id, this.#room);
    return true;
  }
}
