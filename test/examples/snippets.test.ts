import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { generateKeyFile } from "../../src/client/index.ts";
import { userOf } from "../support/cli.ts";
import { PROJECT } from "../support/programs.ts";
import { startServer } from "../support/server.ts";

const snippets = ["docs/client.md", "docs/configuration.md"].flatMap((page) =>
  Array.from(readFileSync(join(PROJECT, page), "utf8").matchAll(/```js\n(.*?)```/gs), ([, source], index) => [
    index + 1,
    page,
    source,
  ]),
);

test.each(snippets)(
  "snippet %i of %s runs, and prints what its comments say",
  async (_index, _page, source) => {
    const { home, script } = userOf(await startServer({ profile: "team" }));
    generateKeyFile(join(home, ".flop/agent.key"));
    const output = await script(source);
    const promised = Array.from(source.matchAll(/console\.log\(.*; \/\/ (.*)/g), ([, value]) => value);
    if (promised.length > 0) expect(output).toBe(promised.join("\n"));
  },
);
