import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { COMMANDS } from "../../src/cli/commands.ts";
import { REFUSALS } from "../../src/rules/refusals.ts";
import { PARAMETERS } from "../../src/server/documents/parameters.ts";
import { ROUTES } from "../../src/server/routes.ts";
import { SETTING_LIST } from "../../src/server/settings/settings.ts";
import { TEAM_ROUTES } from "../../src/server/team/routes.ts";
import { PROJECT } from "../support/programs.ts";

// The reference tables in docs/ come from the code's own. `npx vitest run test/docs -u` rewrites them.

const code = (text) => (String(text) === "" ? "" : `\`${text}\``);
const prose = (text) => text.replace(/[<*|]/g, "\\$&");
const table = (head, rows) =>
  [head, head.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");
const api = ROUTES.filter(({ budget }) => budget);
const teamApi = TEAM_ROUTES.filter(({ isTeamOnly }) => isTeamOnly);
const keysOf = (routes) => [...new Set(routes.flatMap(({ query = [] }) => query))];
const routeTable = (routes) =>
  table(
    ["Request", "Does", "Query"],
    routes.map(({ method, path, needs, summary, query = [] }) => [
      code(`${method} ${path}${needs ? `?${needs}=` : ""}`),
      summary,
      query.map(code).join(" "),
    ]),
  );
const parameterTable = (keys) =>
  table(
    ["Query key", "Meaning"],
    keys.map((name) => [code(name), prose(PARAMETERS[name].description)]),
  );
const commandTable = (heading) =>
  `### ${heading}\n\n${table(
    ["Command", "Does", "Example"],
    COMMANDS.filter((command) => command.heading === heading).map(({ usage, about, example }) => [
      code(usage),
      prose(about),
      code(example),
    ]),
  )}`;

const TABLES = {
  commands: [...new Set(COMMANDS.map(({ heading }) => heading))].map(commandTable).join("\n\n"),
  settings: table(
    ["Variable", "Default", "Under `public`", "Meaning"],
    SETTING_LIST.map((setting) => [
      code(setting.variable),
      code(setting.default),
      code(setting.publicDefault ?? ""),
      prose(setting.about),
    ]),
  ),
  routes: routeTable(api),
  teamRoutes: routeTable(teamApi),
  parameters: parameterTable(keysOf(api)),
  teamParameters: parameterTable(
    keysOf(TEAM_ROUTES.filter(({ budget }) => budget)).filter((key) => !keysOf(api).includes(key)),
  ),
  refusals: table(
    ["Status", "`X-Error-Code`", "When"],
    Object.entries(REFUSALS)
      .sort(([, a], [, b]) => a.status - b.status)
      .map(([name, { status, when }]) => [status, code(name), when]),
  ),
};

test.each(["docs/cli.md", "docs/configuration.md", "docs/protocol.md", "docs/teams.md"])(
  "the tables in %s are current",
  async (file) => {
    const path = join(PROJECT, file);
    const generated = /(<!-- table: (\w+) -->\n).*?(<!-- end -->)/gs;
    const page = readFileSync(path, "utf8");
    expect(page).toMatch(generated);
    await expect(
      page.replace(generated, (_, start, name, end) => `${start}${TABLES[name]}\n${end}`),
    ).toMatchFileSnapshot(path);
  },
);
