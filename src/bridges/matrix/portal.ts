import { isDid, shortDid } from "../../protocol/did.ts";
import { textForPeople } from "../core/bodies.ts";
import { type Bridge, nameFor } from "../core/bridge.ts";
import { createLookUp, type LookUp } from "../core/lookups.ts";
import type { Copy } from "../core/redactions.ts";
import { type Delivery, textWithNick } from "../core/relay.ts";
import { Undeliverable } from "../core/retry.ts";
import type { Table } from "../core/state.ts";
import type { PortalOptions } from "./access.ts";
import { FORBIDDEN, path } from "./homeserver.ts";
import { MatrixRoom } from "./matrix-room.ts";

export interface SentMessage extends Copy {
  id: string;
  roomId: string;
  eventId: string;
}

const MAX_SENT_MESSAGES = 10_000;
export const sentMessagesOf = ({ state }: Bridge): Table<SentMessage> =>
  state.table("sent", MAX_SENT_MESSAGES);

const MAX_GHOSTS = 10_000;
/** A message that has waited this long for the homeserver is read again, in case it has been redacted. */
const RECHECK_AFTER_MS = 3000;
/** Errors about the event itself, which retrying cannot fix. */
const INVALID_EVENT = ["M_BAD_JSON", "M_TOO_LARGE"];

/** Writes one room's messages to Matrix. Each writer appears there as a "ghost", a user the bridge controls. */
export class Portal {
  readonly room: string;
  readonly matrixRoom: MatrixRoom;
  readonly #bridge: Bridge;
  readonly #lookUp: LookUp;
  readonly #options: PortalOptions;
  readonly #joined: Table<true>;
  readonly #sent: Table<SentMessage>;

  constructor(bridge: Bridge, room: string, options: PortalOptions) {
    this.room = room;
    this.matrixRoom = new MatrixRoom(bridge, room, options);
    this.#bridge = bridge;
    this.#lookUp = createLookUp(bridge);
    this.#options = options;
    this.#joined = bridge.state.table("ghosts", MAX_GHOSTS);
    this.#sent = sentMessagesOf(bridge);
  }

  async deliver(delivery: Delivery): Promise<void> {
    const { homeserver, domain } = this.#options;
    const { id, message, readAt } = delivery;
    const { seq, ts, from } = message;
    const roomId = await this.matrixRoom.opened;
    const hasWaited = performance.now() - readAt > RECHECK_AFTER_MS;
    if (hasWaited && (await this.#lookUp({ room: this.room, seq, ts })) === "redacted") return;
    const localpart = isDid(from) ? `tc_${nameFor(from)}` : "tc_anon";
    const ghost = `@${localpart}:${domain}`;
    const text = await textForPeople(this.#bridge, this.room, message);
    // Empty mentions keep "@room" in a stranger's text from paging everyone.
    const body = { msgtype: "m.text", body: textWithNick({ from, text }), "m.mentions": {} };
    const send = async (): Promise<boolean> => {
      const endpoint = path`v3/rooms/${roomId}/send/m.room.message/tc-${id}`;
      const options = { body, as: ghost, expected: [...FORBIDDEN, ...INVALID_EVENT] };
      const { errcode, event_id } = await homeserver("PUT", endpoint, options);
      if (INVALID_EVENT.includes(String(errcode)))
        throw new Undeliverable(`the homeserver answered ${errcode}`);
      if (errcode !== undefined) return false;
      this.#sent.set(id, { id, room: this.room, seq, ts, roomId, eventId: String(event_id) });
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
    const { access } = this.matrixRoom;
    if (access.isInviteOnly) await access.changeMembership("invite", roomId, ghost);
    const { errcode } = await homeserver("POST", path`v3/rooms/${roomId}/join`, asGhost({}));
    if (!errcode && (await send())) return this.#joined.set(key, true);
    // An upgrade silences the old room.
    if (await this.matrixRoom.followIfReplaced(roomId)) return this.deliver(delivery);
    throw new Undeliverable(`${ghost} may not speak in the Matrix room`);
  }

  async redact({ id, roomId, eventId }: SentMessage): Promise<void> {
    const endpoint = path`v3/rooms/${roomId}/redact/${eventId}/tc-redact-${id}`;
    await this.#options.homeserver("PUT", endpoint, { body: {}, expected: ["M_NOT_FOUND"] });
    this.#sent.delete(id);
  }

  async setTopic(roomId: string, topic: string): Promise<void> {
    await this.#options.homeserver("PUT", path`v3/rooms/${roomId}/state/m.room.topic/`, { body: { topic } });
  }
}
