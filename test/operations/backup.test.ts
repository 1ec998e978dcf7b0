import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { link } from "node:fs/promises";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { backUp } from "../../src/store/sqlite/backup.ts";
import { connect, largestText, range } from "../support/api.ts";
import { succeeded, userOf } from "../support/cli.ts";
import { expectOk, seqsOf } from "../support/expectations.ts";
import { CLI, run } from "../support/programs.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";
import { createSigner } from "../support/signer.ts";
import { bearer, expectFailure, filesBelow, operate, verdict } from "./operator.ts";

vi.mock("node:fs/promises", async (load) => {
  const real = await load();
  return { ...real, link: vi.fn(real.link) };
});

/** A running server with half a megabyte in it, and its operator at a shell. */
async function filled() {
  const world = await operate();
  await world.api.fill("big", 32, largestText);
  return { ...world, ...userOf(world.server, { CHAT_ROOT: world.server.root }) };
}

test("a backup under write load restores with no hole, and with nonces, tokens and the key", async () => {
  const { api, admin, newToken, ok, home } = await filled();
  const message = createSigner().message("signed", 1, "once");
  expectOk(await api.write("signed", message));
  const token = await newToken("member");
  await admin("freeze", { room: "big" });

  const rooms = range(1, 4).map((number) => `load-${number}`);
  for (const room of rooms) await api.fill(room, 5);
  let isDone = false;
  const load = rooms.map(async (room) => {
    for (let seq = 6; !isDone; seq++) {
      expectOk(await api.say(room, `line ${seq}`, { ack: 1 }));
      expectOk(await api.set("heads", room, String(seq)));
    }
  });
  await ok("backup chat.backup").finally(() => (isDone = true));
  await Promise.all(load);
  await ok("restore chat.backup --root restored");
  const modes = ["chat.backup", "restored", "restored/technocore.db"].map(
    (name) => statSync(join(home, name)).mode & 0o777,
  );
  expect(modes).toEqual([0o600, 0o700, 0o600]);

  const restored = connect(
    await startServer({ root: join(home, "restored"), access: "token" }),
    bearer(token),
  );
  for (const room of rooms) {
    const records = await restored.exported(room);
    expect(seqsOf(records)).toEqual(range(1, Math.max(5, records.length)));
    expect(records).toEqual((await api.exported(room)).slice(0, records.length));
    // Each note follows its message, so one moment has them at most one apart.
    expect([0, 1]).toContain(records.length - Number((await restored.note("heads", room)) ?? 5));
  }
  expect(verdict(await restored.write("signed", message))).toBe("stale-nonce");
  expect(verdict(await restored.say("big", "hi"))).toBe("room-frozen");
  const { generation, sig, ...original } = (await api.get("/r/signed/1/receipt")).json;
  const receipt = (await restored.get("/r/signed/1/receipt")).json;
  expect(receipt).toMatchObject(original);
  expect(receipt.generation).toBeGreaterThan(generation);
});

test("restore refuses anything but a whole backup, and then takes one", async () => {
  const { server, ok, run: attempt, home } = await filled();
  await ok("backup good");
  const good = readFileSync(join(home, "good"));
  const flipped = Buffer.from(good);
  flipped[good.length >> 1] ^= 1;
  for (const [content, message] of [
    [flipped, /is damaged/],
    [good.subarray(4096), /is damaged/],
    [good.subarray(0, -1), /cut short/],
    [good.subarray(0, 8192), /cut short/],
    [randomBytes(100), /not a Technocore backup/],
    ["", /not a Technocore backup/],
  ]) {
    writeFileSync(join(home, "bad"), content);
    expectFailure(await attempt("restore bad --root new"), message);
    expect(existsSync(join(home, "new")) ? readdirSync(join(home, "new")) : []).toEqual([]);
  }
  expectFailure(await attempt("restore absent --root new"), /there is no file absent/);
  expectFailure(await attempt("restore node_modules --root new"), /there is no file node_modules/);
  expectFailure(await attempt("restore good --root bad"), /is not a directory/);
  expectFailure(await attempt(["restore", "good", "--root", server.root]), /is not empty/);
  await ok("restore good --root new");
});

test("backup replaces no file, and copies no missing or damaged store", async () => {
  const { server, ok, run: attempt, home } = await filled();
  await ok("backup first");
  expectFailure(await attempt("backup first"), /already exists/);
  expectFailure(await attempt("backup absent/second"), /check the path/);
  expectFailure(await attempt("backup second --root absent"), /there is no store/);
  await ok("restore first --root damaged");
  const path = join(home, "damaged/technocore.db");
  writeFileSync(path, readFileSync(path).fill(0xff, 4096, 40_960));
  expectFailure(await attempt("backup second --root damaged"), /damaged\/technocore.db is damaged/);
  expect(readdirSync(home).sort()).toEqual(["damaged", "first", "node_modules"]);
  expectOk(await connect(server).say("big", "still serving"));
});

test("a backup can go to a disk that has no hard links", async () => {
  const { server } = await operate();
  const folder = temporaryDirectory();
  vi.mocked(link).mockRejectedValue(Object.assign(new Error("not permitted"), { code: "EPERM" }));
  await backUp(server.root, join(folder, "backup"), () => {});
  expect(readdirSync(folder)).toEqual(["backup"]);
});

test("a full disk is one clear line, and leaves nothing half done", async () => {
  const { ok, home, settings } = await filled();
  // 400 blocks are 200 or 400 KiB, by the shell: enough for an empty store, and not for this one.
  const cramped = (command) =>
    run("sh", ["-c", `ulimit -f 400; exec "$0" "$1" ${command}`, process.execPath, CLI], settings);
  expectFailure(await cramped("backup chat.backup"), /space.*Nothing was changed/);
  expect(readdirSync(home)).toEqual(["node_modules"]);
  await ok("backup chat.backup");
  expectFailure(await cramped("restore chat.backup --root new"), /the disk is full/);
  expect(filesBelow(join(home, "new"))).toEqual({});

  succeeded(
    await run(
      "sh",
      ["-c", 'mkdir -p old/rooms; "$0" "$1" export big >old/rooms/big.jsonl', process.execPath, CLI],
      settings,
    ),
  );
  expectFailure(
    await cramped("import old --root imported"),
    /the import stopped \(SQLITE_\w+\).*run it again/,
  );
  expect(await ok("import old --root imported")).toMatch(/^imported 32 records/);
});
