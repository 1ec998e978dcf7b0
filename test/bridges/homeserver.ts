import { existsSync, readFileSync } from "node:fs";
import { parseObject } from "../../src/protocol/json.ts";
import { fetchAfresh, never, startPeer } from "./support.ts";

export const DOMAIN = "example.org";
const refuse = (status, errcode, more) => [status, { errcode, error: errcode, ...more }];
const FORBIDDEN = refuse(403, "M_FORBIDDEN");
const DONE = [200, {}];

/**
 * A stand-in for a homeserver, written from the Client-Server and Application Service APIs. It checks tokens,
 * namespaces, accounts, membership and power levels, drops a repeated transaction, asks the service about an
 * alias that it lacks, and sends the service every event of its rooms, the service's own too.
 *
 * `intercept` may give an answer in its place. With `hangs`, it does what it is asked but never says so.
 */
export async function startHomeserver(registrationFile) {
  const [accounts, aliases, rooms, transactions] = [new Set(), new Map(), new Map(), new Map()];
  const registration = () => {
    const text = existsSync(registrationFile()) ? readFileSync(registrationFile(), "utf8") : "";
    return parseObject(text.trim());
  };
  const isIn = (namespace, name) =>
    registration().namespaces[namespace].some(({ regex }) => new RegExp(regex).test(name));
  const unsent = [];
  let eventCount = 0;

  const callService = (method, path, body, token = registration().hs_token) =>
    fetchAfresh(registration().url + path, {
      method,
      headers: token ? { authorization: `Bearer ${token}` } : {},
      body: typeof body === "object" ? JSON.stringify(body) : body,
    });

  function emit(room, sender, type, content, more) {
    const event = { type, event_id: `$${++eventCount}`, room_id: room.id, sender, content, ...more };
    room.events.push(event);
    unsent.push(event);
    return event;
  }

  function setTopic(room, sender, topic) {
    const needed = room.levels.events?.["m.room.topic"] ?? 50;
    if (room.members.get(sender) !== "join" || (sender !== room.creator && needed > 0)) return FORBIDDEN;
    emit(
      room,
      sender,
      "m.room.topic",
      { topic },
      { state_key: "", unsigned: { prev_content: { topic: room.topic } } },
    );
    room.topic = topic;
    return DONE;
  }

  function createRoom(
    creator,
    { room_alias_name, preset, topic, power_level_content_override: levels = {} },
  ) {
    const alias = `#${room_alias_name}:${DOMAIN}`;
    if (aliases.has(alias)) return refuse(400, "M_ROOM_IN_USE");
    const [id, members] = [`!r${rooms.size}/+:${DOMAIN}`, new Map([[creator, "join"]])];
    levels = { users: { [creator]: 100 }, ...levels };
    rooms.set(id, { id, creator, members, topic, levels, isPublic: preset === "public_chat", events: [] });
    aliases.set(alias, id);
    return [200, { room_id: id }];
  }

  /** As Synapse does it: the new room has only its creator, and gets the alias. The old one is silenced. */
  function upgrade(old, creator = old.creator) {
    const id = `!r${rooms.size}/+:${DOMAIN}`;
    const [members, levels] = [new Map([[creator, "join"]]), structuredClone(old.levels)];
    rooms.set(id, { ...old, id, creator, members, levels, events: [] });
    for (const [alias, target] of aliases) if (target === old.id) aliases.set(alias, id);
    replace(old, id, creator);
    return rooms.get(id);
  }

  function replace(room, replacement_room, sender) {
    room.tombstone = emit(room, sender, "m.room.tombstone", { replacement_room }, { state_key: "" }).content;
  }

  function join(room, user) {
    const membership = room.members.get(user);
    if (membership === "ban" || !(room.isPublic || ["invite", "join"].includes(membership))) return FORBIDDEN;
    room.members.set(user, "join");
    return [200, { room_id: room.id }];
  }

  function inRoom(room, user, body, [action, type, transaction]) {
    if (action === "join") return join(room, user);
    if (room.members.get(user) !== "join") return FORBIDDEN;
    if (action === "state" && type === "m.room.topic") return setTopic(room, user, body.topic);
    const isAdmin = room.levels.users[user] === 100;
    if (action === "state") {
      if (!isAdmin) return FORBIDDEN;
      if (type === "m.room.power_levels") room.levels = body;
      else room.isPublic = body.join_rule === "public";
      return DONE;
    }
    if (action === "redact") {
      const event = room.events.find(({ event_id }) => event_id === type);
      if (!event) return refuse(404, "M_NOT_FOUND");
      if (![room.creator, event.sender].includes(user)) return FORBIDDEN;
      event.content = {};
      return DONE;
    }
    if (action === "send") {
      if (room.tombstone) return FORBIDDEN;
      const key = `${user} ${room.id} ${type} ${transaction}`;
      if (!transactions.has(key))
        transactions.set(key, emit(room, user, type, body, { transaction }).event_id);
      return [200, { event_id: transactions.get(key) }];
    }
    const [from, to] = {
      invite: [[undefined, "leave", "invite"], "invite"],
      kick: [["invite", "join"], "leave"],
    }[action];
    if (!isAdmin || !from.includes(room.members.get(body.user_id))) return FORBIDDEN;
    room.members.set(body.user_id, to);
    return DONE;
  }

  const ROUTES = {
    "GET v3/account/whoami": (user) => [200, { user_id: user }],
    "GET v3/joined_rooms": (user) => [
      200,
      { joined_rooms: [...rooms.keys()].filter((id) => rooms.get(id).members.get(user) === "join") },
    ],
    async "GET v3/directory/room/*"(_user, _body, alias) {
      if (!aliases.has(alias))
        await callService("GET", `/_matrix/app/v1/rooms/${encodeURIComponent(alias)}`).catch(String);
      return aliases.has(alias) ? [200, { room_id: aliases.get(alias) }] : refuse(404, "M_NOT_FOUND");
    },
    "POST v3/createRoom": (user, body) =>
      isIn("aliases", `#${body.room_alias_name}:${DOMAIN}`)
        ? createRoom(user, body)
        : refuse(400, "M_EXCLUSIVE"),
    "POST v3/register"(_user, { type, username }) {
      const user_id = `@${username}:${DOMAIN}`;
      if (type !== "m.login.application_service" || !isIn("users", user_id))
        return refuse(400, "M_EXCLUSIVE");
      return accounts.has(user_id)
        ? refuse(400, "M_USER_IN_USE")
        : accounts.add(user_id) && [200, { user_id }];
    },
    "PUT v3/profile/*/displayname": (user, _body, owner) => (user === owner ? DONE : FORBIDDEN),
    "POST v1/appservice/*/ping": (_user, body, id) =>
      id === registration().id
        ? callService("POST", "/_matrix/app/v1/ping", body).then(
            ({ ok }) => (ok ? [200, { duration_ms: 1 }] : refuse(502, "M_BAD_STATUS")),
            () => refuse(502, "M_CONNECTION_FAILED"),
          )
        : FORBIDDEN,
    "POST v3/rooms/*/(join|invite|kick)": (user, body, id, ...rest) =>
      inRoom(rooms.get(id), user, body, rest),
    "GET v3/rooms/*/state/m.room.join_rules/": (_user, _body, id) => [
      200,
      { join_rule: rooms.get(id).isPublic ? "public" : "invite" },
    ],
    "GET v3/rooms/*/state/m.room.power_levels/": (_user, _body, id) => [200, rooms.get(id).levels],
    "GET v3/rooms/*/state/m.room.tombstone/": (_user, _body, id) =>
      rooms.get(id).tombstone ? [200, rooms.get(id).tombstone] : refuse(404, "M_NOT_FOUND"),
    "GET v3/rooms/*/joined_members"(_user, _body, id) {
      const joined = [...rooms.get(id).members].filter(([, membership]) => membership === "join");
      return [200, { joined: Object.fromEntries(joined.map(([user]) => [user, {}])) }];
    },
    "PUT v3/rooms/*/(send|state|redact)/*/*": (user, body, id, ...rest) =>
      inRoom(rooms.get(id), user, body, rest),
  };

  function answer({ method, url, headers, body }) {
    const service = registration();
    if (!service || headers.authorization !== `Bearer ${service.as_token}`)
      return refuse(401, "M_UNKNOWN_TOKEN");
    const ghost = url.searchParams.get("user_id");
    if (ghost && !accounts.has(ghost)) return FORBIDDEN;
    if (method !== "GET" && !body) return refuse(400, "M_NOT_JSON");
    const user = ghost ?? `@${service.sender_localpart}:${DOMAIN}`;
    const route = `${method} ${url.pathname.replace("/_matrix/client/", "")}`;
    for (const [pattern, handle] of Object.entries(ROUTES)) {
      const match = new RegExp(`^${pattern.replaceAll("*", "([^/]*)")}$`).exec(route);
      if (match) return handle(user, body && JSON.parse(body), ...match.slice(1).map(decodeURIComponent));
    }
    return refuse(404, "M_UNRECOGNIZED");
  }

  const { url } = await startPeer(async (request) => {
    const [status, json, headers] = self.intercept(request) ?? (await answer(request));
    return self.hangs ? never() : [status, JSON.stringify(json), headers];
  });
  const self = {
    url,
    hangs: false,
    intercept: () => undefined,
    roomOf: (name) => rooms.get(aliases.get(`#tc_${name}:${DOMAIN}`)),
    callService,
    createRoom,
    emit,
    upgrade,
    replace,
    join,
    setTopic,
    say: (room, sender, body, more) =>
      emit(room, sender, "m.room.message", { msgtype: "m.text", body, ...more }),
    /** Sends the events that the service has not had, and gives a function that sends them again. */
    async push(prefix = "/_matrix/app/v1") {
      const [events, path] = [unsent.splice(0), `${prefix}/transactions/${eventCount}`];
      async function send() {
        const { status } = await callService("PUT", path, { events });
        if (status !== 200) throw new Error(`the service answered ${status}`);
      }
      await send();
      return send;
    },
  };
  return self;
}
