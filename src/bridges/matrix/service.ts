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
import { serviceEndpoints } from "./endpoints.ts";
import { EVENT, textOf } from "./events.ts";
import { type Homeserver, homeserverAt } from "./homeserver.ts";
import { ANYONE, Portal, type PortalOptions, sentMessagesOf } from "./portal.ts";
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

function checkOptions({ homeserver, domain, rooms, invite }: ServiceOptions): void {
  if (!parseWebUrl(homeserver)) throw new Error("--homeserver must be an http or https URL.");
  checkTokenMayTravel(new URL(homeserver));
  if (!SERVER_NAME.test(domain)) throw new Error("--domain must be the part of a user id after the colon.");
  checkRoomCount(rooms);
  if (invite.length === 0)
    throw new Error(
      `say who may read and write the rooms from Matrix: --invite @alice:${domain}, or --invite ${ANYONE} to make them public.`,
    );
  const wrong = invite.find((user) => user !== ANYONE && !SERVER_NAME.test(USER_ID.exec(user)?.[1] ?? ""));
  if (wrong !== undefined)
    throw new Error(`${quote(wrong)} is not a Matrix user. Give --invite ids such as @alice:${domain}.`);
}

export async function startService(bridge: Bridge, options: ServiceOptions): Promise<void> {
  checkOptions(options);
  const { domain, invite } = options;
  const asToken = bridge.state.constant("as_token", newToken);
  const hsToken = bridge.state.constant("hs_token", newToken);
  const homeserver = homeserverAt(options.homeserver, asToken, bridge.signal);
  const ghosts = new RegExp(namespaceOf("@", domain));

  const url = await listen(bridge, options, async (origin) => {
    writeRegistration(bridge, options, { url: origin, as_token: asToken, hs_token: hsToken });
    const portals = options.rooms.map((room) => new Portal(bridge, room, { homeserver, domain, invite }));
    const editTopic = syncTopics(bridge, portals);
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
      const portal = event && portals.find(({ id }) => id === event.room_id);
      if (!event || !portal?.admits(event.sender) || ghosts.test(event.sender)) return;
      if (event.type === "m.room.topic") {
        const previous = event.unsigned.prev_content?.topic;
        return editTopic(portal.room, { eventId: event.event_id, topic: event.content.topic, previous });
      }
      const text = textOf(event.content);
      if (text) accept(portal.room, { id: event.event_id, author: event.sender, text });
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
