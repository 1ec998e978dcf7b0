import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { TOPIC_NOTICE } from "../../src/bridges/matrix/matrix-room.ts";
import { startService } from "../../src/bridges/matrix/service.ts";
import { operatorOf } from "../operations/operator.ts";
import { userOf } from "../support/cli.ts";
import { agentOf, clientOf, newIdentity, postAll, storedTexts, until } from "../support/client.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";
import { DOMAIN, startHomeserver } from "./homeserver.ts";
import { bridgeOf, eventually, freePort, readerOf } from "./support.ts";

const [ALICE, EVE, ANON, BRIDGE] = ["alice", "eve", "tc_anon", "tc_bridge"].map(
  (name) => `@${name}:${DOMAIN}`,
);
const ghostsIn = ({ events }) => events.filter(({ transaction }) => transaction);
const bodiesIn = (room) => ghostsIn(room).map(({ content }) => content.body);
const isSending = ({ url }) => url.pathname.includes("/send/");

async function setUp() {
  const [server, directory, identity, port] = [
    await startServer(),
    temporaryDirectory(),
    newIdentity(),
    await freePort(),
  ];
  const registrationFile = join(directory, "registration.yaml");
  const homeserver = await startHomeserver(() => registrationFile);
  async function start(rooms = ["lobby"], more = {}) {
    const bridge = bridgeOf(server, { directory, identity });
    const options = {
      homeserver: homeserver.url,
      domain: DOMAIN,
      invite: ["anyone"],
      moderators: [],
      registrationFile,
      port,
    };
    await startService(bridge, { ...options, rooms, ...more });
    return bridge;
  }
  /** The Matrix side of a room, once the bridge has delivered a first message there. */
  async function opened(name = "lobby", writer = clientOf(server)) {
    await writer.rooms.post(name, "first");
    await until(() => homeserver.roomOf(name) && bodiesIn(homeserver.roomOf(name)).length > 0);
    return homeserver.roomOf(name);
  }
  return { server, homeserver, registrationFile, start, opened };
}

test("the guide runs both ways, and a kill neither loses, repeats nor echoes", async () => {
  const server = await startServer();
  const homeserver = await startHomeserver(() => join(reader.home, "matrix/registration.yaml"));
  const reader = await readerOf("matrix.md", server, { "http://127.0.0.1:8008": homeserver.url });
  const first = reader.sh(0);
  await first.printed(/writes as/);
  await reader.sh(1).finished;
  await until(() => homeserver.roomOf("lobby") && bodiesIn(homeserver.roomOf("lobby")).length === 1);
  const room = homeserver.roomOf("lobby");
  await eventually(() => room.topic).toBe(`Say hello | ${TOPIC_NOTICE}`);
  homeserver.intercept = (request) => {
    homeserver.hangs ||= request.body.includes("again");
  };
  await reader.ok("say lobby --nick bob --text again");
  await until(() => bodiesIn(room).length === 2);
  const long = Array(1000).fill("word😀").join(" ");
  homeserver.say(room, ALICE, long);
  const pushAgain = await homeserver.push();
  first.child.kill("SIGKILL");
  await first.finished;

  Object.assign(homeserver, { hangs: false, intercept() {} });
  await reader.sh(0).printed(/writes as/);
  await pushAgain();
  homeserver.say(room, ALICE, "last");
  await homeserver.push();
  await eventually(() => storedTexts(server, "lobby")).toContain(`${ALICE}: last`);
  const pieces = (await storedTexts(server, "lobby")).slice(2, -1);
  expect(pieces.map((piece) => piece.slice(`${ALICE}: `.length)).join(" ")).toBe(long);
  await agentOf(server).client.rooms.post("lobby", "signed");
  await eventually(() =>
    ghostsIn(room).map(({ transaction, sender, content }) => `${transaction} ${sender} ${content.body}`),
  ).toEqual([
    `tc-lobby-e1-1 ${ANON} ~alice: hello, Matrix`,
    `tc-lobby-e1-2 ${ANON} ~bob: again`,
    expect.stringMatching(/^tc-lobby-e1-6 @tc_[0-9a-f]{16}:example.org signed$/),
  ]);
});

test("what crosses is the plain body, without edits or the quotation that older clients put before a reply", async () => {
  const { server, homeserver, start, opened } = await setUp();
  await start();
  const room = await opened();
  const reply = { "m.relates_to": { "m.in_reply_to": { event_id: "$1" } } };
  for (const [body, more] of [
    ["plain", { formatted_body: "<b>rich</b>", "m.relates_to": null }],
    ["* edited", { "m.relates_to": { rel_type: "m.replace" } }],
    [`> <${ALICE}> asked\n> twice\n\nyes`, reply],
    ["> my own quotation\n\nno", reply],
    ["waves", { msgtype: "m.emote" }],
    [7],
    ["cat.png", { msgtype: "m.image" }],
    ["my dog", { msgtype: "m.image", filename: "dog.png" }],
    ["a.pdf", { msgtype: "m.file", filename: "a.pdf" }],
    ["Big Ben", { msgtype: "m.location", geo_uri: "geo:51.5,-0.12" }],
  ])
    homeserver.say(room, EVE, body, more);
  homeserver.emit(room, EVE, "m.room.message", {});
  homeserver.emit(room, EVE, "m.sticker", { body: "a wave" });
  homeserver.emit(room, EVE, "org.matrix.msc3381.poll.start", { "org.matrix.msc1767.text": "Lunch?" });
  homeserver.emit(room, EVE, "m.room.encrypted", { ciphertext: "dummy" });
  await homeserver.push("");
  const texts = [
    "plain",
    "yes",
    "> my own quotation no",
    "* waves",
    "[attachment] cat.png",
    "[attachment] dog.png: my dog",
    "[attachment] a.pdf",
    "[location] geo:51.5,-0.12: Big Ben",
    "[sticker] a wave",
    "[poll] Lunch?",
    "[encrypted, so the bridge cannot read it]",
  ];
  await eventually(() => storedTexts(server, "lobby")).toEqual([
    "first",
    ...texts.map((text) => `${EVE}: ${text}`),
  ]);
});

test("the service answers as the Application Service API says", async () => {
  const { homeserver, start } = await setUp();
  await start();
  const [v1, events] = ["/_matrix/app/v1", { events: [] }];
  for (const [expected, ...request] of [
    [[200], "PUT", `${v1}/transactions/1`, events],
    [[200], "POST", `${v1}/ping`, { transaction_id: "1" }],
    [[401, "M_MISSING_TOKEN"], "PUT", `${v1}/transactions/1`, events, ""],
    [[403, "M_FORBIDDEN"], "PUT", `${v1}/transactions/1`, events, "wrong"],
    [[403, "M_FORBIDDEN"], "PUT", `${v1}/transactions/1?access_token=wrong`, events],
    [[400, "M_NOT_JSON"], "PUT", `${v1}/transactions/1`, "{torn"],
    [[400, "M_BAD_JSON"], "PUT", `${v1}/transactions/1`, {}],
    [[405, "M_UNRECOGNIZED"], "GET", `${v1}/transactions/1`],
    [[404, "M_UNRECOGNIZED"], "GET", `${v1}/thirdparty/protocol/irc`],
    ...[v1, ""].flatMap((prefix) => [
      [[404, "M_NOT_FOUND"], "GET", `${prefix}/users/%40tc_absent%3A${DOMAIN}`],
      [[404, "M_NOT_FOUND"], "GET", `${prefix}/rooms/%23tc_absent%3A${DOMAIN}`],
    ]),
  ]) {
    const reply = await homeserver.callService(...request);
    expect([reply.status, (await reply.json()).errcode ?? []].flat(), request[1]).toEqual(expected);
  }
});

test.each([
  ["in its body", { retry_after_ms: 1000 }, {}],
  ["in a header", {}, { "retry-after": "1" }],
])("a rate limit %s is waited out, and order is kept", async (_, more, headers) => {
  const { server, homeserver, start, opened } = await setUp();
  await start();
  const [room, times] = [await opened(), []];
  homeserver.intercept = (request) =>
    isSending(request) && times.push(performance.now()) === 1
      ? [429, { errcode: "M_LIMIT_EXCEEDED", ...more }, headers]
      : undefined;
  await postAll(clientOf(server), "lobby", ["one", "two"]);
  await eventually(() => bodiesIn(room)).toEqual(["~agent: first", "~agent: one", "~agent: two"]);
  expect(times[1] - times[0]).toBeGreaterThan(500);
});

test("a kicked ghost returns, and neither a banned one nor an event that is refused stops the room", async () => {
  const { server, homeserver, start, opened } = await setUp();
  const bridge = await start();
  const room = await opened();
  homeserver.intercept = ({ body }) =>
    body.includes("unfit") ? [413, { errcode: "M_TOO_LARGE" }] : undefined;
  room.members.set(ANON, "leave");
  await postAll(clientOf(server), "lobby", ["unfit", "back"]);
  await until(() => bodiesIn(room).length === 2);
  room.members.set(ANON, "ban");
  await postAll(clientOf(server), "lobby", ["banned"]);
  await agentOf(server).client.rooms.post("lobby", "signed");
  await eventually(() => bodiesIn(room)).toEqual(["~agent: first", "~agent: back", "signed"]);
  expect(bridge.problems.join()).toMatch(/M_TOO_LARGE.*may not speak/);
});

test("a mailbox is invite-only, a guest whose server is down delays nobody, and one who is struck off is out", async () => {
  const { server, homeserver, start, opened } = await setUp();
  homeserver.intercept = ({ body }) => (body.includes("@far:") ? [502, { errcode: "M_UNKNOWN" }] : undefined);
  const first = await start(["mb-team"], { invite: ["@far:down.invalid", ALICE, EVE] });
  const room = await opened("mb-team", agentOf(server).client);
  await until(() => first.state.table("invited", 1).get(room.id)?.length === 2);
  const joins = (users) => users.map((user) => homeserver.join(room, user)[0]);
  expect(joins([ALICE, EVE, `@stranger:${DOMAIN}`])).toEqual([200, 200, 403]);
  await first.stop();

  for (const user of [EVE, ALICE]) homeserver.say(room, user, "hello");
  await start(["mb-team"], { invite: [ALICE] });
  await homeserver.push();
  await eventually(() => storedTexts(server, "mb-team")).toEqual(["first", `${ALICE}: hello`]);
  await eventually(() => joins([ALICE, EVE])).toEqual([200, 403]);
});

test("a room is public only by choice, and closing it puts strangers out before the next message", async () => {
  const { server, homeserver, start, opened } = await setUp();
  await expect(setUp().then((other) => other.start(["lobby"], { invite: [] }))).rejects.toThrow(
    "--invite anyone",
  );
  const first = await start(["lobby", "p-secret"]);
  const [room, secret] = [await opened(), await opened("p-secret")];
  const joins = (users) => users.map((user) => homeserver.join(room, user)[0]);
  expect([...joins([ALICE, EVE]), homeserver.join(secret, EVE)[0]]).toEqual([200, 200, 403]);
  await first.stop();

  await clientOf(server).rooms.post("lobby", "members only");
  const evesMembership = [];
  homeserver.intercept = (request) => void (isSending(request) && evesMembership.push(room.members.get(EVE)));
  const second = await start(["lobby"], { invite: [ALICE] });
  await eventually(() => bodiesIn(room).join()).toContain("members only");
  expect(new Set(evesMembership)).toEqual(new Set(["leave"]));
  expect(joins([ALICE, EVE])).toEqual([200, 403]);
  await second.stop();

  await start();
  await eventually(() => joins([EVE])).toEqual([200]);
  expect(room.members.get(ALICE)).toBe("join");
});

test("a redaction reaches the Matrix copy, and a text that only looks like one does not", async () => {
  const { server, start, opened } = await setUp();
  const bridge = await start();
  const room = await opened();
  for (const text of ["secret", "[redacted]", "last"])
    await clientOf(server).rooms.post("lobby", text, { nick: "bob" });
  await until(() => bodiesIn(room).length === 4);
  await bridge.stop();
  await operatorOf(server).admin("redact", { room: "lobby", seq: 2 });
  await start();
  await eventually(() => bodiesIn(room).slice(1)).toEqual([undefined, "~bob: [redacted]", "~bob: last"]);
});

test("a message that is redacted while it waits for the homeserver is never sent", async () => {
  const { server, homeserver, start, opened } = await setUp();
  const { problems } = await start();
  const room = await opened();
  let isDown = true;
  homeserver.intercept = (request) =>
    isDown && isSending(request) ? [429, { errcode: "M_LIMIT_EXCEEDED", retry_after_ms: 3100 }] : undefined;
  await postAll(clientOf(server), "lobby", ["secret", "last"]);
  await until(() => problems.join().includes("M_LIMIT_EXCEEDED"));
  await operatorOf(server).admin("redact", { room: "lobby", seq: 2 });
  isDown = false;
  await eventually(() => bodiesIn(room)).toEqual(["~agent: first", "~agent: last"]);
});

test("an owned room takes messages once it allows the bridge's DID", async () => {
  const { server, homeserver, start, opened } = await setUp();
  const { client } = agentOf(server);
  await client.rooms.claim("d-news");
  const bridge = await start(["d-news"]);
  const room = await opened("d-news", client);
  homeserver.say(room, EVE, "refused");
  await homeserver.push();
  await eventually(() => bridge.problems.join()).toContain("gave up trying to write to /r/d-news");
  await client.rooms.allow("d-news", [bridge.did]);
  homeserver.say(room, EVE, "allowed");
  await homeserver.push();
  await eventually(() => storedTexts(server, "d-news")).toEqual(["first", `${EVE}: allowed`]);
});

test("moderators get in and get power, lose it with the option, and leave levels given by hand alone", async () => {
  const { homeserver, start, opened } = await setUp();
  const first = await start(["lobby"], { invite: [EVE], moderators: [ALICE] });
  const room = await opened();
  await eventually(() => homeserver.join(room, ALICE)[0]).toBe(200);
  expect(room.levels).toMatchObject({ users: { [ALICE]: 50 }, invite: 100 });
  await first.stop();
  room.levels.users[EVE] = 75;
  await start(["lobby"], { invite: [EVE] });
  await eventually(() => room.levels.users).toEqual({ [BRIDGE]: 100, [EVE]: 75 });
});

describe("an upgrade of the Matrix room", () => {
  test.each(["before", "after"])("loses nothing, if a message comes %s the tombstone", async (order) => {
    const { server, homeserver, start, opened } = await setUp();
    await start(["lobby"], { invite: [ALICE] });
    const old = await opened();
    await clientOf(server).notes.set("topic", "lobby", "plans");
    await until(() => old.topic.startsWith("plans"));
    const room = homeserver.upgrade(old);
    room.topic = "as it was when the upgrade began";
    homeserver.say(room, ALICE, "early");
    homeserver.say(old, ALICE, "late");
    if (order === "after") await homeserver.push();
    await clientOf(server).rooms.post("lobby", "second");
    await eventually(() => bodiesIn(room)).toEqual(["~agent: second"]);
    await homeserver.push();
    await eventually(() => storedTexts(server, "lobby")).toEqual(
      expect.arrayContaining([`${ALICE}: early`, `${ALICE}: late`]),
    );
    await eventually(() => [room.members.get(ALICE), room.topic]).toEqual([
      "invite",
      `plans | ${TOPIC_NOTICE}`,
    ]);
  });

  test("by someone else, while the bridge is down, holds messages until the bridge is let in", async () => {
    const { server, homeserver, start, opened } = await setUp();
    const first = await start(["p-plans"]);
    const old = await opened("p-plans");
    await until(() => first.state.table("sent", 1).values().length === 1);
    await first.stop();
    const room = homeserver.upgrade(homeserver.upgrade(old), ALICE);
    delete room.levels.users[BRIDGE];
    await operatorOf(server).admin("redact", { room: "p-plans", seq: 1 });
    await clientOf(server).rooms.post("p-plans", "meanwhile");
    const { problems } = await start(["p-plans"]);
    await eventually(() => problems.join()).toContain("Invite @tc_bridge");
    room.members.set(BRIDGE, "invite");
    await eventually(() => problems.join()).toContain("Give @tc_bridge level 100");
    room.levels.users[BRIDGE] = 100;
    await eventually(() => [bodiesIn(old), bodiesIn(room)]).toEqual([[undefined], ["~agent: meanwhile"]]);
  });

  test("cannot join two rooms into one", async () => {
    const { server, homeserver, start, opened } = await setUp();
    const { problems } = await start(["lobby", "p-secret"]);
    const [lobby, secret] = [await opened(), await opened("p-secret")];
    homeserver.replace(lobby, secret.id, EVE);
    await homeserver.push();
    await eventually(() => problems.join()).toContain("already bridged");
    expect([bodiesIn(secret), await storedTexts(server, "lobby")]).toEqual([["~agent: first"], ["first"]]);
  });
});

describe("a topic", () => {
  async function setUpTopic(name = "lobby") {
    const context = await setUp();
    const { server, homeserver, start, opened } = context;
    const { client } = agentOf(server);
    if (name !== "lobby") await client.rooms.claim(name);
    const bridge = await start([name]);
    const room = await opened(name, client);
    homeserver.join(room, EVE);
    const bothHave = (value) =>
      eventually(async () => [(await client.notes.get("topic", name))?.value, room.topic]).toEqual([
        value,
        value ? `${value} | ${TOPIC_NOTICE}` : TOPIC_NOTICE,
      ]);
    const edit = (topic) => homeserver.setTopic(room, EVE, topic);
    return { ...context, bridge, notes: client.notes, edit, bothHave };
  }

  test("crosses both ways, also when it is cleared or the bridge is down, and keeps the notice", async () => {
    const { homeserver, bridge, start, notes, edit, bothHave } = await setUpTopic();
    await bothHave(undefined);
    edit("from\nMatrix");
    const pushAgain = await homeserver.push();
    await bothHave("from Matrix");
    await notes.set("topic", "lobby", "from the note");
    await bothHave("from the note");
    await pushAgain();
    edit(`amended | ${TOPIC_NOTICE}`);
    await homeserver.push();
    await bothHave("amended");
    edit("");
    await homeserver.push();
    await bothHave(undefined);
    await bridge.stop();
    await notes.set("topic", "lobby", "meanwhile");
    await start();
    await bothHave("meanwhile");
  });

  test("keeps the note's value if the Matrix user had not seen it", async () => {
    const { homeserver, bridge, notes, edit, bothHave } = await setUpTopic();
    edit("too late");
    await notes.set("topic", "lobby", "sooner");
    await bothHave("sooner");
    await homeserver.push();
    await eventually(() => bridge.problems.join()).toMatch(/kept the topic.*409/);
    await bothHave("sooner");
  });

  test("is put back in Matrix if its owner has signed it", async () => {
    const { homeserver, notes, edit, bothHave } = await setUpTopic("d-news");
    await notes.set("topic", "d-news", "official", { signed: true });
    await bothHave("official");
    edit("defaced");
    await homeserver.push();
    await bothHave("official");
  });
});

describe("a mistake in the set-up is named", () => {
  test("an alias that someone else has taken gets no message", async () => {
    const { server, homeserver, start } = await setUp();
    homeserver.createRoom(EVE, { room_alias_name: "tc_p-plans", preset: "public_chat" });
    const bridge = await start(["p-plans"]);
    await clientOf(server).rooms.post("p-plans", "secret");
    await eventually(
      () => bridge.problems.filter((line) => line.includes("Delete the alias")).length,
    ).toBeGreaterThan(1);
    expect(homeserver.roomOf("p-plans").events).toEqual([]);
  });

  test("a wrong domain, and a bridge that the homeserver cannot reach", async () => {
    const { homeserver, start } = await setUp();
    homeserver.intercept = ({ url }) =>
      url.pathname.endsWith("/ping") ? [502, { errcode: "M_CONNECTION_FAILED" }] : undefined;
    const { problems } = await start(["lobby"], { domain: "matrix.example.org" });
    await eventually(() => problems.join()).toContain(`calls the bridge @tc_bridge:${DOMAIN}`);
    await eventually(() => problems.join()).toContain("Check --public-url");
  });

  test("a registration that has changed, but not one that was only saved with a byte-order mark and CRLF", async () => {
    const { registrationFile, start } = await setUp();
    const changes = async (more) => {
      const bridge = await start(["lobby"], more);
      await bridge.stop();
      return bridge.problems.filter((line) => line.includes("has changed")).length;
    };
    expect([await changes(), statSync(registrationFile).mode & 0o077]).toEqual([0, 0]);
    writeFileSync(
      registrationFile,
      `\ufeff${readFileSync(registrationFile, "utf8").replaceAll("\n", "\r\n")}`,
    );
    expect([await changes(), await changes({ port: await freePort() })]).toEqual([0, 1]);
  });

  test("at the command line, in one line", async () => {
    const user = userOf(await startServer());
    const flags = `--rooms lobby --homeserver ${user.settings.env.TECHNOCORE_URL} --domain ${DOMAIN} --port 0`;
    const { code, stderr } = await user.run([
      ...`bridge matrix ${flags} --invite`.split(" "),
      `${ALICE}\r\nbob\r\n`,
    ]);
    expect([code, stderr.split("\n")]).toEqual([
      1,
      [expect.stringContaining("'bob' is not a Matrix user"), ""],
    ]);
  });
});
