import { createHmac, randomBytes, randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, fetchAfresh, freePort, readerOf } from "../bridges/support.ts";
import { operate } from "../operations/operator.ts";
import { succeeded } from "../support/cli.ts";
import { clientOf, numbered, postAll, storedTexts } from "../support/client.ts";
import { answering, requirePeer } from "./peers.ts";

const [ALICE, BOB, BRIDGE] = ["alice", "bob", "tc_bridge"].map((name) => `@${name}:example.org`);
const SECRET = "dummy";
const UNLIMITED = { per_second: 1000, burst_count: 1000 };

function configuration(port, registrationFile, roomVersion) {
  return {
    server_name: "example.org",
    listeners: [{ port, bind_addresses: ["127.0.0.1"], type: "http", resources: [{ names: ["client"] }] }],
    database: { name: "sqlite3", args: { database: ":memory:" } },
    app_service_config_files: [registrationFile],
    default_room_version: roomVersion,
    trusted_key_servers: [],
    federation_domain_whitelist: [],
    report_stats: false,
    enable_media_repo: false,
    signing_key: `ed25519 a ${randomBytes(32).toString("base64").replace("=", "")}`,
    registration_shared_secret: SECRET,
    macaroon_secret_key: SECRET,
    bcrypt_rounds: 4,
    rc_message: UNLIMITED,
    rc_invites: { per_room: UNLIMITED, per_user: UNLIMITED, per_issuer: UNLIMITED },
  };
}

/** Calls Synapse as one user. A refusal throws its error code. */
const apiOf =
  (url, token) =>
  async (method, path, body = method === "GET" ? undefined : {}) => {
    const reply = await fetchAfresh(url + (path.startsWith("/") ? path : `/_matrix/client/v3/${path}`), {
      method,
      headers: token ? { authorization: `Bearer ${token}` } : {},
      body: JSON.stringify(body),
    });
    const json = await reply.json();
    if (!reply.ok) throw new Error(`${json.errcode}: ${json.error}`);
    return json;
  };

async function register(url, username, admin) {
  const path = "/_synapse/admin/v1/register";
  const { nonce } = await apiOf(url)("GET", path);
  const signed = [nonce, username, SECRET, admin ? "admin" : "notadmin"].join("\0");
  const mac = createHmac("sha1", SECRET).update(signed).digest("hex");
  const { access_token } = await apiOf(url)("POST", path, { nonce, username, password: SECRET, admin, mac });
  return apiOf(url, access_token);
}

const send = (user, room, content, type = "m.room.message") =>
  user("PUT", `rooms/${room}/send/${type}/${randomUUID()}`, content);
const say = (user, room, body) => send(user, room, { msgtype: "m.text", body });
const enter = (user, room) => eventually(() => user("POST", `join/${room}`)).toEqual({ room_id: room });
const topicIn = async (user, room) => (await user("GET", `rooms/${room}/state/m.room.topic`)).topic;

async function bridgedTexts(user, room) {
  const { chunk } = await user("GET", `rooms/${room}/messages?dir=f&limit=500`);
  return chunk
    .filter(({ type, sender }) => type === "m.room.message" && sender.startsWith("@tc_"))
    .map(({ content }) => content.body);
}

// Version 12 gives a room's creator unlimited power, where earlier ones give a level.
test.for(["11", "12"])(
  "the Matrix guide works with Synapse, in rooms of version %s",
  async (version, context) => {
    const synapse = requirePeer(context, "Synapse", "synapse_homeserver");
    const [{ server, admin }, port] = [await operate({ profile: "team" }), await freePort()];
    const url = `http://127.0.0.1:${port}`;
    const reader = await readerOf("matrix.md", server, { "http://127.0.0.1:8008": url });
    let bridge = reader.sh(0);
    await bridge.printed(/writes as/);
    const registrationFile = join(reader.home, "matrix/registration.yaml");
    const settings = configuration(Number(port), registrationFile, version);
    writeFileSync(join(synapse.home, "homeserver.yaml"), JSON.stringify(settings));
    await answering(
      synapse.start("python3", ["-m", "synapse.app.homeserver", "-c", "homeserver.yaml"]),
      `${url}/health`,
    );
    const [alice, bob] = [await register(url, "alice", true), await register(url, "bob", false)];
    const operator = apiOf(url, JSON.parse(readFileSync(registrationFile, "utf8")).as_token);
    const lobbyHas = (text) => eventually(() => storedTexts(server, "lobby")).toContain(text);
    async function restart(flags, meanwhile) {
      bridge.child.kill("SIGKILL");
      await bridge.finished;
      await meanwhile?.();
      const command = reader.blocks("sh")[0].trim().split(" ").slice(1);
      bridge = reader.start([...command, ...flags]);
      await bridge.printed(/writes as/);
    }

    // Messages and topics cross both ways, and only those who are invited get in.
    succeeded(await reader.sh(1).finished);
    const lookUp = () => alice("GET", "directory/room/%23tc_lobby:example.org");
    await eventually(lookUp).toHaveProperty("room_id");
    const { room_id: first } = await lookUp();
    await enter(alice, first);
    await expect(bob("POST", `join/${first}`)).rejects.toThrow("M_FORBIDDEN");
    await eventually(() => bridgedTexts(alice, first)).toEqual(["~alice: hello, Matrix"]);
    await eventually(() => topicIn(alice, first)).toMatch(/^Say hello \| /);
    await alice("PUT", `rooms/${first}/state/m.room.topic`, { topic: "From Matrix" });
    await eventually(async () => (await clientOf(server).notes.get("topic", "lobby")).value).toBe(
      "From Matrix",
    );
    const file = { url: "mxc://example.org/dummy", info: {} };
    await send(alice, first, { ...file, msgtype: "m.image", filename: "cat.png", body: "my cat" });
    await send(alice, first, { ...file, body: "a wave" }, "m.sticker");
    await lobbyHas(`${ALICE}: [attachment] cat.png: my cat`);
    await lobbyHas(`${ALICE}: [sticker] a wave`);

    // A moderator can kick, but cannot let others in.
    await restart(["--invite", BOB, "--moderators", ALICE]);
    await enter(bob, first);
    await expect(bob("POST", `rooms/${first}/kick`, { user_id: ALICE })).rejects.toThrow("M_FORBIDDEN");
    await alice("POST", `rooms/${first}/kick`, { user_id: BOB });
    await expect(alice("POST", `rooms/${first}/invite`, { user_id: BOB })).rejects.toThrow("M_FORBIDDEN");
    await expect(
      alice("PUT", `rooms/${first}/state/m.room.join_rules`, { join_rule: "public" }),
    ).rejects.toThrow("M_FORBIDDEN");

    // The operator upgrades the room in the middle of a conversation.
    const upgrade = async (user, room) =>
      (await user("POST", `rooms/${room}/upgrade`, { new_version: version })).replacement_room;
    const during = numbered("during ", 20);
    const [second] = await Promise.all([
      upgrade(operator, first),
      postAll(clientOf(server), "lobby", during),
    ]);
    await enter(alice, second);
    await eventually(async () =>
      [...(await bridgedTexts(alice, first)), ...(await bridgedTexts(alice, second))].slice(1),
    ).toEqual(during.map((text) => `~agent: ${text}`));
    await say(alice, second, "in the second room");
    await lobbyHas(`${ALICE}: in the second room`);

    // Lines survive, and so does a body that doubles in size as JSON.
    await say(alice, second, "one\n  two");
    await eventually(() => clientOf(server).rooms.search("lobby", { q: "two" })).toHaveLength(1);
    const [{ seq }] = await clientOf(server).rooms.search("lobby", { q: "two" });
    expect(await clientOf(server).rooms.body("lobby", seq)).toBe(`${ALICE}: one\n  two`);
    await clientOf(server).rooms.post("lobby", "quotes", { body: '"\n'.repeat(500_000) });
    await eventually(async () => (await bridgedTexts(alice, second)).at(-1)).toMatch(
      /^~agent: quotes\n\n"\n.*\[cut here/s,
    );

    // While the bridge is down, a message is redacted, and the homeserver's admin upgrades the room again.
    let third;
    await restart(["--moderators", ALICE], async () => {
      await admin("redact", { room: "lobby", seq: 1 });
      await alice("POST", `/_synapse/admin/v1/rooms/${second}/make_room_admin`);
      const levelsIn = (room) => `rooms/${room}/state/m.room.power_levels`;
      await say(alice, second, "before the upgrade");
      third = await upgrade(alice, second);
      await say(alice, third, "after the upgrade");
      await clientOf(server).rooms.post("lobby", "meanwhile");
      const levels = await alice("GET", levelsIn(third));
      await alice("PUT", levelsIn(third), { ...levels, users: { ...levels.users, [BRIDGE]: 100 } });
    });
    await bridge.printed(/Invite @tc_bridge/, "stderr");
    await alice("POST", `rooms/${third}/invite`, { user_id: BRIDGE });
    // The kill may have come before the cursor was saved, and the message before this one is then repeated.
    await eventually(async () => (await bridgedTexts(alice, third)).at(-1)).toBe("~agent: meanwhile");
    await lobbyHas(`${ALICE}: before the upgrade`);
    await lobbyHas(`${ALICE}: after the upgrade`);
    await eventually(async () => (await bridgedTexts(alice, first))[0]).toBeUndefined();
  },
);
