// Writes the stores in format-1/ with a released build, and records what that build answered. See README.md.

import { execFileSync, spawnSync } from "node:child_process";
import { createHash, sign } from "node:crypto";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { brotliCompressSync } from "node:zlib";

const SCRIPT = fileURLToPath(import.meta.url);
const ADMIN_TOKEN = "dummy-admin-token-of-the-fixtures";
const STATS_TOKEN = "dummy-stats-token-of-the-fixtures";
const SEEDS = { owner: "01".repeat(32), guest: "02".repeat(32), banned: "03".repeat(32) };
const HOUR_MS = 3_600_000;

const [release, job] = process.argv.slice(2);
if (!release) throw new Error("usage: node test/upgrade/make-fixtures.mjs <built checkout of the release>");
const load = (path) => import(pathToFileURL(resolve(release, path)));
const path = (...segments) => segments.map((segment) => `/${encodeURIComponent(segment)}`).join("");

function save(fixture, name, content) {
  const directory = join(SCRIPT, "../format-1", fixture);
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, `${name}.br`), brotliCompressSync(content));
}

/** Fills one store. It runs in a process of its own, so that it can end by SIGKILL. */
async function fill({ root, databaseUrl, recordFile, hasTokens, isKilled }) {
  const { createServer } = await load("dist/server/index.js");
  const { privateKeyFromBytes, publicDidForPrivateKey } = await load("dist/ed25519/keys.js");
  const [owner, guest, banned] = Object.values(SEEDS).map((seed) => {
    const key = privateKeyFromBytes(Buffer.from(seed, "hex"));
    const did = publicDidForPrivateKey(key);
    return { did, sign: (...fields) => sign(null, Buffer.from(fields.join("|")), key).toString("base64url") };
  });

  let now = Date.UTC(2030, 0, 1);
  const settings = {
    adminToken: ADMIN_TOKEN,
    statsToken: STATS_TOKEN,
    rateRead: 1e6,
    rateWrite: 1e6,
    rateRoomsPerDay: 1e6,
  };
  const start = (more) =>
    createServer({ ...settings, port: 0, root, databaseUrl, ...more }, { clock: () => now });
  let server = await start();
  const pass = (hours) => {
    now += hours * HOUR_MS;
    return server.upkeep();
  };
  async function call(target, body) {
    const headers = { "x-stats-token": STATS_TOKEN };
    if (target.startsWith("/admin/")) headers.authorization = `Bearer ${ADMIN_TOKEN}`;
    const reply = await fetch(server.url + target, {
      method: body ? "POST" : "GET",
      headers,
      body: JSON.stringify(body),
    });
    return {
      status: reply.status,
      code: reply.headers.get("x-error-code") ?? undefined,
      text: await reply.text(),
    };
  }
  async function write(target, body) {
    now += 1000;
    const { status, text } = await call(target, body);
    if (status !== 200) throw new Error(`${target}: ${text}`);
    return text;
  }
  const admin = async (action, args) => JSON.parse(await write(`/admin/${action}`, args));

  const [rooms, notes, signedWrites] = [new Set(["events"]), new Set(), []];
  const say = (room, text, query = "") =>
    write(path("r", rooms.add(room) && room, "say", "ann", text) + query);
  function set(ns, key, value, query = "") {
    notes.add(path("kv", ns, key));
    return write(path("kv", ns, key, "set", value) + query);
  }
  function saySigned({ did, sign }, room, nonce, text) {
    rooms.add(room);
    signedWrites.push(path("r", room, "say-signed", did, sign(room, nonce, text), nonce, text));
    return write(signedWrites.at(-1));
  }
  function setSigned({ did, sign }, ns, key, nonce, value) {
    notes.add(path("kv", ns, key));
    signedWrites.push(path("kv", ns, key, "set-signed", did, sign(ns, key, nonce, value), nonce, value));
    return write(signedWrites.at(-1));
  }

  // The first run has the default retention, which reaps a room with one message after a day.
  await say("reaped", "only one");
  for (const text of ["written long ago", `"quoted" \\ é 日本 🚀`]) await say("old", text);
  await saySigned(guest, "old", 1, "signed long ago");
  await set("team", "old", "written long ago");
  await pass(25);
  await say("lone", "only one, and kept");

  // Each of these stops is recorded as a clock gap. Nothing expires from here on.
  for (const hours of [3, 48]) {
    await server.close();
    now += hours * HOUR_MS;
    server = await start({ idleSeconds: 0 });
    await pass(0);
    await pass(10 * 24);
  }

  for (const room of ["lobby", "p-hidden", "e-brief", "e-p-brief", "frozen", "deleted"])
    for (const text of ["first", "dummy secret", "re:1 third"]) await say(room, text);
  await write("/r/lobby", { from: "bob", text: "🚀".repeat(4000) });
  await say("lobby", "sent once", "?id=dummy-write-id");
  await saySigned(owner, "lobby", "9007199254740993", "a nonce that no double holds");
  for (const room of ["mb-box", "mb-p-box"]) await saySigned(guest, room, 5, "a letter");
  await setSigned(owner, "room-owners", "d-news", 1, owner.did);
  await setSigned(owner, "room-allow", "d-news", 2, guest.did);
  for (const signer of [owner, guest]) await saySigned(signer, "d-news", 3, "news");
  await admin("set-owner", { room: "d-p-given", did: guest.did });
  await saySigned(guest, "d-p-given", 1, "mine now");
  for (const ns of ["room-nonce", "room-owners"])
    for (const room of ["d-news", "d-p-given"]) notes.add(path("kv", ns, room));

  await pass(0.1);
  await admin("set-retention", { room: "ring", idle_seconds: 0, max_bytes: 1000 });
  for (let number = 1; number <= 30; number++) await say("ring", `line ${number}`);
  await set("topic", "lobby", "a topic");
  for (const value of ["draft", "final é 🚀"]) await set("team", "plan", value);
  await set("team", "lease", "ann", "?ttl=3600");
  await set("team", "p-hidden", "a private key");
  await set("p-hidden", "key", "a private namespace");
  await set("team", "deleted", "soon gone");
  await write("/kv/team/deleted/delete");
  const home = createHash("sha256").update(owner.did).digest("hex");
  await setSigned(owner, `did-${home.slice(0, 2)}`, home.slice(2, 16), 7, owner.did);

  await admin("redact", { room: "lobby", seq: 2 });
  await admin("delete-room", { room: "deleted" });
  await admin("freeze", { room: "frozen" });
  for (const target of ["203.0.113.0/24", banned.did]) await admin("ban", { target });
  const tokens = {};
  if (hasTokens) {
    for (const terms of [
      { name: "ann", rate_read: 90_000, rate_write: 60_000, rate_rooms_per_day: 500 },
      { name: "reader", read_only: true },
      { name: "revoked" },
    ])
      tokens[terms.name] = (await admin("create-token", terms)).token;
    await admin("revoke-token", { name: "revoked" });
  }
  // An erasure empties the log, so these are what a killed server has only there.
  await say("lobby", "the last message");
  await saySigned(guest, "lobby", 9, "the last signed message");
  await set("team", "last", "the last note");

  const targets = [
    ...[...rooms].flatMap((room) => [`/r/${room}/export`, `/r/${room}?format=json&since=0`]),
    ...[...notes, "/rooms", "/kv/team", "/kv/p-hidden"].map((target) => `${target}?format=json`),
    ...[
      "/r/lobby/6/receipt?format=json",
      "/r/lobby/2/receipt?format=json",
      "/admin/controls",
      "/admin/audit",
      "/stats",
    ],
    ...signedWrites,
  ];
  const answers = {};
  for (const target of targets) answers[target] = await call(target);
  writeFileSync(recordFile, JSON.stringify({ now, settings, seeds: SEEDS, tokens, answers }));
  if (isKilled) process.kill(process.pid, "SIGKILL");
  await server.close();
}

async function makeAll() {
  const work = mkdtempSync(join(tmpdir(), "technocore-fixtures-"));
  const recordFile = join(work, "record.json");
  const saveRecord = (fixture) => save(fixture, "record.json", readFileSync(recordFile));
  function make(fixture, options) {
    const root = join(work, fixture);
    const { status, signal } = spawnSync(
      process.execPath,
      [SCRIPT, release, JSON.stringify({ root, recordFile, ...options })],
      { stdio: "inherit" },
    );
    if (options.isKilled ? signal !== "SIGKILL" : status !== 0) throw new Error(`${fixture} was not written`);
    saveRecord(fixture);
    if (!options.databaseUrl)
      for (const name of readdirSync(root)) save(fixture, name, readFileSync(join(root, name)));
    return root;
  }

  make("killed", { isKilled: true });
  const root = make("directory", { hasTokens: true });
  const backup = join(work, "backup");
  execFileSync(process.execPath, [
    resolve(release, "dist/cli/technocore.cjs"),
    "backup",
    backup,
    "--root",
    root,
  ]);
  save("backup", "backup", readFileSync(backup));
  saveRecord("backup");

  const { postgresPrograms, startCluster } = await load("bench/postgres/cluster.mjs");
  const cluster = await startCluster();
  const databaseUrl = `${cluster.url}/postgres`;
  make("postgres", { hasTokens: true, databaseUrl });
  const dump = execFileSync(join(postgresPrograms(), "pg_dump"), ["--inserts", "--no-owner", databaseUrl], {
    encoding: "utf8",
  });
  // These two lines are commands of psql, and the tests load the dump through the driver.
  save("postgres", "dump.sql", dump.replace(/^\\(un)?restrict .*$/gm, ""));
  await cluster.remove();
  rmSync(work, { recursive: true });
}

await (job ? fill(JSON.parse(job)) : makeAll());
