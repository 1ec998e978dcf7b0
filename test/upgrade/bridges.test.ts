import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { brotliCompressSync, brotliDecompressSync } from "node:zlib";
import { expect, test } from "vitest";
import { replyMailbox } from "../../src/bridges/jsonrpc/frames.ts";
import { Database } from "../../src/sqlite/database.ts";
import { documentAt, startAccount } from "../bridges/activitypub-support.ts";
import { DOMAIN, startHomeserver } from "../bridges/homeserver.ts";
import { eventually, fetchAfresh, freePort, startPeer } from "../bridges/support.ts";
import { succeeded } from "../support/cli.ts";
import { storedTexts, until } from "../support/client.ts";
import { CLI, launch, PROJECT } from "../support/programs.ts";
import { temporaryDirectory } from "../support/server.ts";

const FIXTURE = join(PROJECT, "test/upgrade/format-1/bridges");
const [ALICE, BRIDGE] = ["alice", "tc_bridge"].map((name) => `@${name}:${DOMAIN}`);
const KINDS = ["matrix", "activitypub", "websub", "a2a", "jsonrpc"];

const filesIn = (directory) =>
  readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name).slice(directory.length + 1));

function copy(from, to, rename, convert) {
  for (const file of filesIn(from)) {
    mkdirSync(dirname(join(to, file)), { recursive: true, mode: 0o700 });
    writeFileSync(join(to, rename(file)), convert(readFileSync(join(from, file))), { mode: 0o600 });
  }
}

/** A server, five bridges and their peers, run in `home` by one version's command. */
async function worldOf(cli, home) {
  const origins = {};
  for (const name of ["server", ...KINDS]) origins[name] = `http://127.0.0.1:${await freePort()}`;
  const homeserver = await startHomeserver(() => join(home, "matrix/registration.yaml"));
  const group = { id: `${origins.activitypub}/r/lobby`, origin: origins.activitypub };
  const ann = await startAccount(group);
  const subscriber = await startPeer(({ url }) => [200, url.searchParams.get("hub.challenge")]);
  Object.assign(origins, { ann: ann.url, subscriber: subscriber.url });

  const settings = { cwd: home, env: { HOME: home, TECHNOCORE_URL: origins.server } };
  const start = (command) => launch(process.execPath, [cli, ...command.split(" ")], settings);
  const ok = async (command) => succeeded(await start(command).finished);
  async function ready(command, name, line = /\n/) {
    const running = start(name ? `${command} --port ${new URL(origins[name]).port}` : command);
    await running.printed(line);
    return () => running.child.kill("SIGKILL") && running.finished;
  }
  const bridge = (kind, flags) => ready(`bridge ${kind} ${flags} --dir ${kind}`, kind);
  return {
    origins,
    homeserver,
    group,
    ann,
    subscriber,
    ok,
    textsIn: (room) => storedTexts({ url: origins.server }, room),
    startServer: () => ready("serve --root data", "server", /http:/),
    startBridges: (agent, caller) =>
      Promise.all([
        bridge("matrix", `--rooms chat --homeserver ${homeserver.url} --domain ${DOMAIN} --invite ${ALICE}`),
        bridge("activitypub", "--rooms lobby --writers anyone --allow-private-targets"),
        bridge("websub", "--allow-private-targets"),
        bridge("a2a", `mb-tasks --peer ${agent}`),
        ready(
          `bridge jsonrpc serve --mailbox mb-calls --allow ${caller} --key agent.key --dir jsonrpc -- cat`,
        ),
      ]),
    async askAgent(method, params) {
      const token = readFileSync(join(home, "a2a/token"), "utf8").trim();
      const headers = { authorization: `Bearer ${token}`, "a2a-version": "1.0" };
      const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
      return (await (await fetchAfresh(origins.a2a, { method: "POST", headers, body })).json()).result;
    },
  };
}

if (process.env.RELEASED)
  test("the release writes the fixture", async () => {
    const home = temporaryDirectory();
    const world = await worldOf(resolve(process.env.RELEASED, "dist/cli/technocore.cjs"), home);
    const { origins, homeserver, group, ann, subscriber, ok } = world;
    const [agent, caller] = [await ok("keygen --out agent.key"), await ok("keygen --out caller.key")];
    const killServer = await world.startServer();
    const killers = await world.startBridges(agent, caller);
    const form = {
      "hub.mode": "subscribe",
      "hub.topic": `${origins.server}/r/lobby`,
      "hub.callback": subscriber.url,
    };
    await fetchAfresh(origins.websub, { method: "POST", body: new URLSearchParams(form) });
    await until(() => subscriber.requests.length === 1);
    await ann.follow();
    await ok('say mb-calls --signed --key caller.key --text {"jsonrpc":"2.0","id":1,"method":"hang"}');
    const message = { messageId: "m", parts: [{ text: "sum" }] };
    const { task } = await world.askAgent("SendMessage", {
      message,
      configuration: { returnImmediately: true },
    });
    for (const room of ["chat", "lobby"]) await ok(`say ${room} --nick bob --text before`);
    await until(() => homeserver.roomOf("chat")?.events.length === 1);
    await until(() => ann.received().length === 3 && subscriber.requests.length === 2);
    const { publicKey } = await documentAt(group.id);

    // With the server down, these stay in the bridges' queues.
    await killServer();
    homeserver.say(homeserver.roomOf("chat"), ALICE, "queued");
    await homeserver.push();
    await ann.post("queued");
    for (const kill of killers) await kill();
    const record = { origins, agent, caller, task: task.id, publicKeyPem: publicKey.publicKeyPem };
    writeFileSync(join(home, "record.json"), JSON.stringify(record));
    rmSync(FIXTURE, { recursive: true, force: true });
    copy(home, FIXTURE, (file) => `${file}.br`, brotliCompressSync);
  });

/** Changes only what cannot be the same today: the ports, and the day on which a subscription ends. */
function bringUpToDate(file, from, to) {
  const moved = Object.fromEntries(
    Object.keys(from).map((name) => [new URL(from[name]).host, new URL(to[name]).host]),
  );
  const db = new Database(file);
  db.defineFunction("move", (text) => text.replace(/127\.0\.0\.1:\d+/g, (host) => moved[host]));
  db.exec(`UPDATE entries SET key = move(key), value = move(value);
    UPDATE jobs SET lane = move(lane), value = move(value);
    UPDATE entries SET value = json_set(value, '$.expiresAt', ${Date.now() + 3_600_000}) WHERE name = 'subscriptions'`);
  db.close();
}

test("bridges go on from the state that 0.1.0 left, with their keys, peers and unfinished work", async () => {
  const home = temporaryDirectory();
  copy(FIXTURE, home, (file) => file.replace(/\.br$/, ""), brotliDecompressSync);
  const read = (file) => JSON.parse(readFileSync(join(home, file), "utf8"));
  const [record, { as_token, hs_token }] = [read("record.json"), read("matrix/registration.yaml")];
  const world = await worldOf(CLI, home);
  const { homeserver, group, ann, subscriber, ok, textsIn } = world;
  for (const kind of KINDS) bringUpToDate(join(home, kind, "state.db"), record.origins, world.origins);
  homeserver.createRoom(BRIDGE, { room_alias_name: "tc_chat", preset: "public_chat" });
  await world.startServer();
  for (const room of ["chat", "lobby"]) await ok(`say ${room} --nick bob --text meanwhile`);
  await ok("say mb-tasks --signed --key agent.key --re 1 --text five");
  await world.startBridges(record.agent, record.caller);

  expect(read("matrix/registration.yaml")).toMatchObject({ as_token, hs_token });
  await eventually(() => textsIn("chat")).toEqual(["before", "meanwhile", `${ALICE}: queued`]);
  await eventually(() => homeserver.roomOf("chat").events.at(-1)?.content.body).toBe("~bob: meanwhile");

  await eventually(() => textsIn("lobby")).toEqual(["before", "meanwhile", `${ann.handle}: queued`]);
  await eventually(() => JSON.stringify(ann.received())).toMatch(/^(?=.*meanwhile)(?=.*queued)/);
  expect((await documentAt(group.id)).publicKey.publicKeyPem).toBe(record.publicKeyPem);
  expect((await documentAt(`${group.id}/e1/1`)).content).toBe("<p>~bob: before</p>");

  await eventually(() => subscriber.requests.at(-1)?.body).toBe('{"room":"lobby","epoch":1,"last_seq":3}');
  await eventually(
    async () => (await world.askAgent("GetTask", { id: record.task })).artifacts,
  ).toMatchObject([{ parts: [{ text: "five" }] }]);
  await eventually(() => textsIn(replyMailbox("mb-calls", record.caller))).toEqual([
    expect.stringContaining("did not run it again"),
  ]);
});
