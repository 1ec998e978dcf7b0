import { writeFileSync } from "node:fs";
import { checkTokenMayTravel, readTextFile } from "../../client/internal.ts";
import { quote } from "../../protocol/text.ts";
import { type Bridge, newToken } from "../core/bridge.ts";
import { openInbound } from "../core/inbound.ts";
import { type ListenOptions, listen } from "../core/listener.ts";
import { parseWebUrl } from "../core/outbound.ts";
import { watchRedactions } from "../core/redactions.ts";
import { checkRoomCount, relay } from "../core/relay.ts";
import { retry } from "../core/retry.ts";
import { ANYONE, type PortalOptions } from "./access.ts";
import { serviceEndpoints } from "./endpoints.ts";
import { EVENT, textOf } from "./events.ts";
import { type Homeserver, homeserverAt } from "./homeserver.ts";
import { Portal, sentMessagesOf } from "./portal.ts";
import { syncTopics } from "./topics.ts";

export interface ServiceOptions extends ListenOptions, Omit<PortalOptions, "homeserver"> {
  homeserver: string;
  rooms: string[];
  registrationFile: string;
}

const SERVICE_ID = "technocore";
const SERVER_NAME = /^([a-z\d.-]+|\[[a-f\d:.]+\])(:\d{1,5})?$/i;
const USER_ID = /^@[^:]+:(.+)$/;

const namespaceOf = (sigil: string, domain: string): string =>
  `^${sigil}tc_.*:${domain.replace(/[.[\]]/g, "\\$&")}$`;

function checkOptions({ homeserver, domain, rooms, invite, moderators }: ServiceOptions): void {
  if (!parseWebUrl(homeserver)) throw new Error("--homeserver must be an http or https URL.");
  checkTokenMayTravel(new URL(homeserver));
  if (!SERVER_NAME.test(domain)) throw new Error("--domain must be the part of a user id after the colon.");
  checkRoomCount(rooms);
  if (invite.length === 0)
    throw new Error(
      `say who may read and write the rooms from Matrix: --invite @alice:${domain}, or --invite ${ANYONE} to make them public.`,
    );
  const lists = { "--invite": invite.filter((user) => user !== ANYONE), "--moderators": moderators };
  for (const [flag, users] of Object.entries(lists)) {
    const wrong = users.find((user) => !SERVER_NAME.test(USER_ID.exec(user)?.[1] ?? ""));
    if (wrong !== undefined)
      throw new Error(`${quote(wrong)} is not a Matrix user. Give ${flag} ids such as @alice:${domain}.`);
  }
}

export async function startService(bridge: Bridge, options: ServiceOptions): Promise<void> {
  checkOptions(options);
  const { domain } = options;
  const asToken = bridge.state.constant("as_token", newToken);
  const hsToken = bridge.state.constant("hs_token", newToken);
  const homeserver = homeserverAt(options.homeserver, asToken, bridge.signal);
  const ghosts = new RegExp(namespaceOf("@", domain));

  const url = await listen(bridge, options, async (origin) => {
    writeRegistration(bridge, options, { url: origin, as_token: asToken, hs_token: hsToken });
    const portals = options.rooms.map((room) => new Portal(bridge, room, { ...options, homeserver }));
    const topics = syncTopics(bridge, portals);
    const accept = openInbound(bridge);
    for (const portal of portals) await relay(bridge, portal.room, (delivery) => portal.deliver(delivery));
    watchRedactions(
      bridge,
      options.rooms,
      () => sentMessagesOf(bridge).values(),
      (sent) => portals.find(({ room }) => room === sent.room)?.redact(sent),
    );

    return serviceEndpoints(hsToken, (json) => {
      const event = EVENT.safeParse(json).data;
      const portal = event && portals.find(({ matrixRoom }) => matrixRoom.hasId(event.room_id));
      if (!event || !portal) return;
      const { room, matrixRoom } = portal;
      // The homeserver has checked that the sender, who may be the bridge's own user, has the power for this.
      if (event.type === "m.room.tombstone") {
        matrixRoom.follow(event.room_id, event.content.replacement_room);
        return topics.refresh(room);
      }
      if (!matrixRoom.access.admits(event.sender) || ghosts.test(event.sender)) return;
      if (event.type !== "m.room.topic")
        return accept(room, { id: event.event_id, author: event.sender, text: textOf(event) });
      const previous = event.unsigned.prev_content?.topic;
      if (matrixRoom.isCurrent(event.room_id))
        topics.edit(room, { eventId: event.event_id, topic: event.content.topic, previous });
    });
  });
  bridge.spawn(() => retry(bridge, "to be pinged by the homeserver", () => askForPing(homeserver, url)));
}

/** Detects a homeserver that cannot reach the bridge, which would otherwise silently work one way. */
async function askForPing(homeserver: Homeserver, url: string): Promise<void> {
  const unreached = ["M_CONNECTION_FAILED", "M_CONNECTION_TIMEOUT", "M_BAD_STATUS", "M_URL_NOT_SET"];
  // Homeservers before Matrix 1.7 have no ping.
  const request = { body: {}, expected: [...unreached, "M_UNRECOGNIZED"] };
  const { errcode } = await homeserver("POST", `v1/appservice/${SERVICE_ID}/ping`, request);
  if (unreached.includes(String(errcode)))
    throw new Error(
      `it cannot reach ${url} (${errcode}). Check --public-url, and its copy of the registration`,
    );
}

function writeRegistration(
  { report }: Bridge,
  { domain, registrationFile }: ServiceOptions,
  own: object,
): void {
  const [users, aliases] = ["@", "#"].map((sigil) => [
    { exclusive: true, regex: namespaceOf(sigil, domain) },
  ]);
  const registration = {
    id: SERVICE_ID,
    ...own,
    sender_localpart: "tc_bridge",
    rate_limited: false,
    namespaces: { users, aliases, rooms: [] },
  };
  // JSON is YAML too.
  const text = JSON.stringify(registration, null, 2);
  const earlier = readTextFile(registrationFile, "registration file");
  if (earlier?.replaceAll("\r\n", "\n").trim() === text) return;
  writeFileSync(registrationFile, `${text}\n`, { mode: 0o600 });
  if (earlier !== undefined) report(`${registrationFile} has changed. Have the homeserver load it again`);
}
