import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { documentAt } from "../bridges/activitypub-support.ts";
import { eventually, freePort, readerOf } from "../bridges/support.ts";
import { operate } from "../operations/operator.ts";
import { succeeded } from "../support/cli.ts";
import { storedTexts } from "../support/client.ts";
import { answering, requirePeer } from "./peers.ts";

test("the ActivityPub guide works with snac2, which follows, reads, replies and leaves", async (context) => {
  const { home, start } = requirePeer(context, "snac2", "snac");
  const [{ server, admin }, port] = [await operate({ profile: "team" }), await freePort()];
  const host = `127.0.0.1:${port}`;
  const asAnn = async (command, ...args) => start("snac", [command, "data", "ann", ...args]).finished;
  succeeded(await start("snac", ["init", "data"], `127.0.0.1\n${port}\n${host}\n\n\n`).finished);
  const settingsFile = join(home, "data/server.json");
  const settings = JSON.parse(readFileSync(settingsFile, "utf8"));
  writeFileSync(settingsFile, JSON.stringify({ ...settings, protocol: "http", dbglevel: 1 }));
  succeeded(await asAnn("adduser"));
  const snac = start("snac", ["httpd", "data"]);
  // Only a clean stop removes its shared memory.
  onTestFinished(async () => void (snac.child.kill("SIGTERM") && (await snac.finished)));
  await answering(snac, `http://${host}/`);
  /** The posts in Ann's timeline, which snac keeps as a file each. */
  const timeline = () => {
    const folder = join(home, "data/user/ann/private");
    return readdirSync(folder).map((name) => JSON.parse(readFileSync(join(folder, name), "utf8")));
  };

  const reader = await readerOf("activitypub.md", server);
  await reader.sh(0).printed(/writes as/);
  const group = `${reader.origin}/r/lobby`;
  const followers = async () => (await documentAt(`${group}/followers`)).totalItems;
  await asAnn("follow", group);
  await eventually(followers).toBe(1);

  const output = async (block) => succeeded(await reader.sh(block).finished);
  expect(await output(1)).toContain(`"href":"${group}"`);
  const note = { id: `${group}/e1/1`, content: "<p>~alice: hello, fediverse</p>" };
  await eventually(timeline).toMatchObject([note]);
  expect(JSON.parse(await output(2)).orderedItems).toMatchObject([{ object: note.id }]);
  expect(JSON.parse(await output(3))).toMatchObject(note);

  await asAnn("note", "hello, room", "-r", note.id);
  await eventually(() => storedTexts(server, "lobby")).toEqual([
    "hello, fediverse",
    expect.stringMatching(new RegExp(`^@ann@${host}: .*hello, room`)),
  ]);

  await admin("redact", { room: "lobby", seq: 1 });
  expect((await fetch(note.id)).status).toBe(410);
  await eventually(() => timeline().map(({ id }) => id)).not.toContain(note.id);

  await asAnn("unfollow", group);
  await eventually(followers).toBe(0);
});
