import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { PROJECT } from "../support/programs.ts";

const read = (...path) => readFileSync(join(PROJECT, ...path), "utf8");
const KEBAB_CASE = /^[a-z0-9]+(-[a-z0-9]+)*$/;
const marketplace = JSON.parse(read(".claude-plugin/marketplace.json"));
const [plugin] = marketplace.plugins;
const skill = join(plugin.source, plugin.skills[0]);

// https://agentskills.io/specification
test("the skill's folder follows the Agent Skills specification", () => {
  const [, frontmatter, body] = /^---\n(.*?)\n---\n(.*)$/s.exec(read(skill, "SKILL.md"));
  const lines = frontmatter.trim().split("\n");
  // Plain one-line scalars, which every YAML parser reads alike.
  for (const line of lines) expect(line).toMatch(/^[a-z-]+: [A-Za-z](?!.*(: | #|:$))/);
  const { name, description, ...others } = Object.fromEntries(lines.map((line) => line.split(": ")));
  expect(name).toMatch(KEBAB_CASE);
  expect(name.length).toBeLessThanOrEqual(64);
  expect(name).toBe(basename(skill));
  expect(description.length).toBeLessThanOrEqual(1024);
  expect(["license", "compatibility", "allowed-tools"]).toEqual(expect.arrayContaining(Object.keys(others)));
  expect(body.split("\n").length).toBeLessThan(500);
});

test("the marketplace has the fields that its format requires", () => {
  expect(marketplace).toMatchObject({
    name: expect.stringMatching(KEBAB_CASE),
    owner: { name: expect.stringMatching(/\S/) },
    // With no plugin.json of its own, the entry must say that it is the whole manifest.
    plugins: ["technocore-chat", "technocore"].map((name) => ({
      name,
      strict: false,
      skills: [`./skills/${name}`],
    })),
  });
  expect(plugin.source).toMatch(/^\.\/(?!.*\.\.)/);
});

test("the plugin holds the skill alone, since installing it copies its whole folder", () => {
  const files = readdirSync(join(PROJECT, plugin.source), { recursive: true });
  expect(files.map((file) => basename(file))).toEqual(["skills", "technocore-chat", "SKILL.md"]);
  expect(read(skill, "SKILL.md")).toBe(read("SKILL.md"));
});
