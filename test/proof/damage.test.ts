import { cpSync, existsSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Database } from "../../src/sqlite/database.ts";
import { connect, range } from "../support/api.ts";
import { expectOk } from "../support/expectations.ts";
import { recordingLogger } from "../support/log.ts";
import { launchServer, startServer, temporaryDirectory } from "../support/server.ts";

const PAGE_BYTES = 4096;

/** A server with most of its data in the database, and its latest write only in the log. */
let original;
beforeAll(async () => {
  original = await launchServer();
  const api = connect(original);
  await api.fill("lobby", 100, (number) => `${number} ${"x".repeat(1000)} line${number}.`);
  await original.restart();
  expectOk(await api.set("plain", "key", "latest"));
});
afterAll(() => original.stop());

/** The files as a crash or a clean stop would leave them. */
function copyOfStore(after) {
  const root = temporaryDirectory();
  cpSync(original.root, root, { recursive: true });
  const file = join(root, "technocore.db");
  if (after === "a clean stop") new Database(file).exec("PRAGMA wal_checkpoint").close();
  return { root, file };
}

const overwrite = (file, from, bytes) =>
  writeFileSync(file, readFileSync(file).fill(0xa5, from, from + bytes));
const contentsOf = (file) =>
  [file, `${file}-wal`].map((each) => existsSync(each) && readFileSync(each, "base64"));

const DAMAGE = {
  "has a broken header": (file) => overwrite(file, 0, 100),
  "has a broken schema": (file) => overwrite(file, 100, PAGE_BYTES - 100),
  "is noise after its first page": (file) =>
    overwrite(file, PAGE_BYTES, readFileSync(file).length - PAGE_BYTES),
  "has a broken table of rooms": (file) => overwrite(file, PAGE_BYTES, PAGE_BYTES),
  "is cut short": (file) => truncateSync(file, 10 * PAGE_BYTES),
  "is cut to one byte": (file) => truncateSync(file, 1),
  "is empty": (file) => truncateSync(file, 0),
};
const CASES = [
  ...["a clean stop", "a crash"].flatMap((after) =>
    Object.entries(DAMAGE).map(([what, harm]) => [what, after, harm]),
  ),
  ["is missing beside its log", "a crash", rmSync],
];

test.for(CASES)(
  "a database that %s after %s is refused by name and left as it is",
  async ([, after, harm]) => {
    const { root, file } = copyOfStore(after);
    harm(file);
    const before = contentsOf(file);
    await expect(startServer({ root })).rejects.toMatchObject({
      name: "StartupError",
      message: expect.stringMatching(new RegExp(`^${file} is (damaged|missing).*Restore a backup.*$`)),
    });
    expect(contentsOf(file).map((each, index) => each === before[index])).toEqual([true, true]);
  },
);

test("damage deep in the file fails the requests that meet it, and the log names the file", async () => {
  const { root, file } = copyOfStore("a clean stop");
  const at = readFileSync(file).indexOf("line50.");
  overwrite(file, at - (at % PAGE_BYTES), PAGE_BYTES);
  const { lines, logger } = recordingLogger("error");
  const api = connect(await startServer({ root }, { logger }));
  for (const _ of range(1, 3))
    expect((await api.get("/r/lobby?limit=200")).headers["x-error-code"]).toBe("storage-failed");
  expect(lines).toEqual([expect.stringContaining(file)]);
  expect(await api.note("plain", "key")).toBe("latest");
});
