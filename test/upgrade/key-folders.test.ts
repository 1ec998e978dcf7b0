import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadIdentity, loadMailbox } from "../../src/client/index.ts";
import { userOf } from "../support/cli.ts";
import { clientOf, privateFile } from "../support/client.ts";
import { startServer } from "../support/server.ts";

const FOLDERS = JSON.parse(readFileSync(new URL("key-folders.json", import.meta.url), "utf8"));
const B = "--key .flop/b.key";

/** A user with the folder, at a server that has the notes and letters from then, unless they have expired. */
async function upgraded(name, { hasExpired = false } = {}) {
  const { dids, files, notes, rooms } = FOLDERS[name];
  const server = await startServer();
  const post = async (path, body) =>
    expect((await fetch(server.url + path, { method: "POST", body: JSON.stringify(body) })).status).toBe(200);
  for (const { ns, key, value, did, nonce, sig } of hasExpired ? [] : notes)
    await post(`/kv/${ns}/${key}`, { value, did, nonce, sig });
  for (const [room, messages] of Object.entries(rooms))
    for (const { from, text, nonce, sig } of messages)
      await post(`/r/${room}`, { did: from, text, nonce, sig });

  const user = userOf(server);
  const folder = join(user.home, ".flop");
  mkdirSync(folder);
  for (const [file, content] of Object.entries(files)) privateFile(content, file, folder);
  const expectKeysUnchanged = () => {
    for (const file of ["agent.key", "b.key", "mailbox.key", "mailbox-room.txt"])
      expect(readFileSync(join(folder, file), "utf8")).toBe(files[file]);
  };
  const resolve = (did) => clientOf(server).dids.resolve(did);
  return {
    ...user,
    ...dids,
    server,
    folder,
    room: files["mailbox-room.txt"].trim(),
    resolve,
    expectKeysUnchanged,
  };
}

test("a mailbox that two keys published stays with the first, and the second gets its own", async () => {
  const { ok, run, a, b, room, resolve, expectKeysUnchanged } = await upgraded("shared");
  expect((await run(`mail read ${B}`)).stderr).toContain("technocore mail setup");
  expect((await run(`register ${B}`)).stderr).toContain("the mailbox of another key");
  await ok(`mail setup ${B}`);
  await ok("mail setup");
  expect(await resolve(a)).toMatchObject({ mailbox: room, delegations: [{ agent: b }] });
  expect((await resolve(b)).mailbox).not.toBe(room);

  await ok(`mail send ${b} --text new`);
  expect(await ok("mail read")).toBe(`1\t${b}: an old letter`);
  expect(await ok(`mail read ${B}`)).toBe(`1\t${a}: new`);
  expectKeysUnchanged();
});

test("a mailbox stays with the key that published it, although the saved note is another's", async () => {
  const { ok, a, room, resolve, expectKeysUnchanged } = await upgraded("crossed");
  await ok("mail setup");
  expect((await resolve(a)).mailbox).not.toBe(room);
  expect(await ok(`mail read ${B}`)).toBe(`1\t${a}: an old letter`);
  expect(await ok("mail read")).toBe("");
  expectKeysUnchanged();
});

test("the saved note restores an expired one, and the folder's mailbox opens as before", async () => {
  const { ok, a, b, room, folder, resolve } = await upgraded("shared", { hasExpired: true });
  await ok("register");
  expect(await resolve(a)).toMatchObject({ signed: true, mailbox: room, delegations: [{ agent: b }] });
  expect(await ok("mail read")).toBe(`1\t${b}: an old letter`);
  expect(loadMailbox({ directory: folder }).room).toBe(room);
});

test("an old folder does not bring back its mailbox after another machine has published a new one", async () => {
  const { ok, run, a, room, folder, server, resolve } = await upgraded("shared");
  const identity = loadIdentity({
    keyFile: join(folder, "agent.key"),
    nonceFile: join(folder, "other/n.json"),
  });
  await clientOf(server, { identity: { ...identity, keyDirectory: undefined } }).dids.register({
    mailbox: "mb-p-new",
    x25519: "A".repeat(43),
  });
  await ok("register");
  expect(await run("mail setup")).toMatchObject({ code: 1, stderr: expect.stringContaining("--replace") });
  expect((await run("mail read")).stderr).toContain("names another mailbox");
  expect((await resolve(a)).mailbox).toBe("mb-p-new");
  await ok("mail setup --replace");
  expect((await resolve(a)).mailbox).toBe(room);
});

test("old letters still open after the key is retired", async () => {
  const { ok, a, b } = await upgraded("shared");
  await ok(`retire ${a} --yes`);
  expect(await ok("mail read")).toBe(`1\t${b}: an old letter`);
});
