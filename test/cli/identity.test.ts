import { expect, test } from "vitest";
import { didNotePath } from "../../src/client/index.ts";
import { userOf } from "../support/cli.ts";
import { clientOf, newIdentity, storedTexts } from "../support/client.ts";
import { startOlderServer } from "../support/older-server.ts";
import { startServer } from "../support/server.ts";

test("two keys in one folder exchange mail on a Python server, and hear of a letter that has expired", async () => {
  const server = await startOlderServer();
  const { ok, run } = userOf(server);
  const [a, b] = [await ok("keygen --out keys/a.key"), await ok("keygen --out keys/b.key")];
  await Promise.all(["a", "b"].map((name) => ok(`mail setup --key keys/${name}.key`)));
  await ok(`mail send ${b} --text hello --key keys/a.key`);
  expect([await ok("mail read --key keys/a.key"), await ok("mail read --key keys/b.key")]).toEqual([
    "",
    `1\t${a}: hello`,
  ]);

  for (const room of server.roomNames().filter((name) => name.startsWith("p-"))) server.reap(room);
  expect(await storedTexts(server, (await clientOf(server).dids.resolve(b)).mailbox)).toHaveLength(2);
  expect(await run("mail read --key keys/b.key")).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining(`letter 1 from ${a}: its text has expired`),
  });
});

test("delegating says what it drops, what it would cancel and when the server forgets", async () => {
  const server = await startServer({ idleSeconds: 7 * 86_400 });
  const [{ ok, run }, agent] = [userOf(server), newIdentity().did];
  const did = await ok("keygen");
  await clientOf(server).notes.set(...didNotePath(did).split("/").slice(2), `${did} mailbox:mb-whose`);
  expect((await run(`delegate ${agent} --scope r:lobby --days 365`)).stderr).toMatch(
    /--mailbox=mb-whose.*after 7 days/s,
  );
  expect(await run(`delegate ${agent} --scope kv:plans`)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/r:lobby.*--replace/),
  });
  await ok(`delegate ${agent} --scope kv:plans --replace`);
});

test("retiring needs the key's own DID and a yes, and then mail is refused", async () => {
  const { ok, run } = userOf(await startServer());
  const did = await ok("keygen");
  await ok("mail setup");
  expect((await run(`retire ${did}`)).stderr).toContain("--yes");
  expect((await run(`retire ${newIdentity().did} --yes`)).stderr).toContain("--key");
  expect(await ok(`resolve ${did}`)).toMatch(/^signed +yes/);
  expect(await ok(`retire ${did} --yes`)).toBe(`retired ${did}`);
  expect(await ok(`resolve ${did}`)).toMatch(/^retired +yes/);
  expect(await run(`mail send ${did} --text hi`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is retired"),
  });
});
