// Writes key-folders.json with the command line of a release. See README.md.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const release = resolve(process.argv[2]);
const cli = join(release, JSON.parse(readFileSync(join(release, "package.json"), "utf8")).bin.technocore);
const scratch = mkdtempSync(join(tmpdir(), "key-folders-"));
const server = spawn(process.execPath, [cli, "serve", "--port", "0", "--root", join(scratch, "data")], {
  env: {},
});
let [output, url] = [""];
for (const stream of [server.stdout, server.stderr]) stream.on("data", (chunk) => (output += chunk));
while (!url) {
  await Promise.race([once(server.stdout, "data"), once(server.stderr, "data")]);
  url = /http:\/\/127\.0\.0\.1:\d+/.exec(output)?.[0];
}

/** Runs commands in a new folder with the keys `a` and `b`, and records all that the folder and the server then hold. */
async function record(name, commands) {
  const folder = join(scratch, name);
  const env = { FLOP_DIR: folder, TECHNOCORE_URL: url };
  const run = (...args) =>
    execFileSync(process.execPath, [cli, ...args], { env, encoding: "utf8", stdio: "pipe" });
  const keys = { a: join(folder, "agent.key"), b: join(folder, "b.key") };
  const dids = { a: run("keygen", "--out", keys.a).trim(), b: run("keygen", "--out", keys.b).trim() };
  const as = (who, ...args) => run(...args, "--key", keys[who]);
  commands(as, dids);

  const files = Object.fromEntries(
    readdirSync(folder).map((file) => [file, readFileSync(join(folder, file), "utf8")]),
  );
  const get = (path) => fetch(`${url}${path}?format=json`);
  const notes = [];
  for (const who of ["a", "b"]) {
    const reply = await get(JSON.parse(as(who, "whoami", "--json")).notePath);
    if (reply.ok) notes.push(await reply.json());
  }
  const mailbox = files["mailbox-room.txt"].trim();
  const letters = await import(join(release, "dist/client/index.js")).then(async (library) => {
    const client = new library.TechnocoreClient({ baseUrl: url });
    const names = [mailbox];
    for await (const { room } of client.mail.invitations(library.loadMailbox({ directory: folder })))
      names.push(room);
    return Promise.all(names.map(async (room) => [room, (await client.rooms.read(room)).messages]));
  });
  return { dids, files, notes, rooms: Object.fromEntries(letters) };
}

try {
  const folders = {
    // Both keys published the one mailbox.
    shared: await record("shared", (as, dids) => {
      as("a", "mail", "setup");
      as("a", "delegate", dids.b, "--scope", "r:lobby", "--days", "36500");
      as("b", "mail", "send", dids.a, "--text", "an old letter");
      as("b", "mail", "setup");
    }),
    // The saved note is the first key's, and the mailbox is the second's.
    crossed: await record("crossed", (as, dids) => {
      as("a", "delegate", dids.b, "--scope", "r:lobby", "--days", "36500");
      as("b", "mail", "setup");
      as("a", "mail", "send", dids.b, "--text", "an old letter");
    }),
  };
  writeFileSync(new URL("key-folders.json", import.meta.url), `${JSON.stringify(folders, null, 2)}\n`);
} finally {
  server.kill();
  await once(server, "exit");
  rmSync(scratch, { recursive: true });
}
