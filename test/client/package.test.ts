import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { privateFile } from "../support/client.ts";
import { PROJECT, run } from "../support/programs.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";

test("the client packs alone, installs offline, and works with no other code in reach", async () => {
  const cwd = temporaryDirectory();
  const options = {
    cwd,
    env: { HOME: cwd, npm_config_update_notifier: "false", TECHNOCORE_URL: (await startServer()).url },
  };
  const packed = await run(process.execPath, [join(PROJECT, "scripts/pack-client.mjs"), cwd], options);
  privateFile("{}", "package.json", cwd);
  expect(
    await run("npm", ["install", "--offline", "--no-audit", `./${packed.stdout.trim()}`], options),
  ).toMatchObject({ code: 0 });
  expect(readdirSync(join(cwd, "node_modules")).filter((name) => name[0] !== ".")).toEqual([
    "technocore-client",
  ]);

  const dist = join(cwd, "node_modules/technocore-client/dist");
  for (const path of readdirSync(dist, { recursive: true }).filter((path) => /\.(js|d\.ts)$/.test(path)))
    expect(readFileSync(join(dist, path), "utf8"), path).not.toMatch(/["']zod\b/);

  const [, firstSnippet] = /```js\n(.*?)```/s.exec(
    readFileSync(join(cwd, "node_modules/technocore-client/README.md"), "utf8"),
  );
  expect(await run(process.execPath, [privateFile(firstSnippet, "main.mjs", cwd)], options)).toEqual({
    code: 0,
    stdout: "hello\n",
    stderr: "",
  });
});
