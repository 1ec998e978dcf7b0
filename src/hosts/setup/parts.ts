import { isDeepStrictEqual } from "node:util";
import { isObject } from "../../protocol/json.ts";
import type { HostName } from "../formats.ts";
import { type EmptyContainers, lineEndOf, removeValue, setValue, valueAt } from "./json-text.ts";
import { addedArguments, hookGroups, isOurHook, mcpEntry, NAME, type Program, SETTINGS } from "./settings.ts";
import { SKILL_MARK, skillText } from "./skill.ts";
import { removeTable, setKey, tableAt } from "./toml-text.ts";

/** One thing that setup installs, as changes to the text of a file. A file that does not exist has the text "". */
export interface Part {
  what: "hooks" | "tools" | "skill";
  /** From the project's root. */
  file: string;
  add(text: string, empties: EmptyContainers): string;
  remove(text: string, empties: EmptyContainers): string;
}

/** A blank file counts as an empty object. */
const asJson = (text: string): string => (text.trim() ? text : "{}\n");
const arrayOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

function hooksPart(host: HostName, program: Program): Part {
  /** Our hooks in the file, each with the path whose removal takes out nothing of the user's. */
  const find = (text: string) =>
    Object.entries(valueAt(asJson(text), ["hooks"]) ?? {}).flatMap(([event, groups]) =>
      arrayOf(groups).flatMap((group, groupIndex) => {
        const { matcher, hooks } = Object(group);
        const groupPath = ["hooks", event, groupIndex];
        return arrayOf(hooks).flatMap((hook, index) => {
          const path = hooks.length > 1 ? [...groupPath, "hooks", index] : groupPath;
          return isOurHook(host, hook) ? [{ path, placed: { event, matcher, hook } }] : [];
        });
      }),
    );
  const remove: Part["remove"] = (text, empties) => {
    const last = find(text).at(-1);
    return last ? remove(removeValue(text, last.path, empties), empties) : text;
  };
  const add: Part["add"] = (text, empties) => {
    const groups = Object.entries(hookGroups(host, program));
    const wanted = groups.flatMap(([event, { matcher, hooks }]) =>
      hooks.map((hook) => ({ event, matcher, hook })),
    );
    if (isDeepStrictEqual(new Set(find(text).map(({ placed }) => placed)), new Set(wanted))) return text;
    // Ours go last, since Codex remembers its trust in the user's hooks by their places.
    return groups.reduce(
      (result, [event, group]) => setValue(result, ["hooks", event, -1], group, empties),
      asJson(remove(text, empties)),
    );
  };
  return { what: "hooks", file: SETTINGS[host].hooksFile, add, remove };
}

interface ServerList {
  read(text: string): unknown;
  set(text: string, key: string, value: unknown, empties: EmptyContainers): string;
  remove: Part["remove"];
}

const JSON_SERVERS: ServerList = {
  read: (text) => valueAt(asJson(text), ["mcpServers", NAME]),
  set: (text, key, value, empties) => setValue(asJson(text), ["mcpServers", NAME, key], value, empties),
  remove: (text, empties) => removeValue(text, ["mcpServers", NAME], empties),
};

const TOML_SERVERS: ServerList = {
  read: (text) => tableAt(text, ["mcp_servers", NAME]),
  set: (text, key, value) => setKey(text, ["mcp_servers", NAME], key, value),
  remove: (text) => removeTable(text, ["mcp_servers", NAME]),
};

function toolsPart(host: HostName, program: Program): Part {
  const { mcpFile, mcpExtras } = SETTINGS[host];
  const servers = mcpFile.endsWith(".toml") ? TOML_SERVERS : JSON_SERVERS;
  const add: Part["add"] = (text, empties) => {
    const entry = servers.read(text);
    const added = entry === undefined ? [] : addedArguments(host, entry);
    if (!added)
      throw new Error(`it has an MCP server named ${NAME} that setup did not write, and needs that name`);
    // Whatever else the user has put in our entry stays, such as an approval or a variable.
    const present = isObject(entry) ? entry : {};
    const { command, args } = mcpEntry(host, program);
    const wanted = { command, args: [...args, ...added], ...(entry === undefined ? mcpExtras : {}) };
    return Object.entries(wanted)
      .filter(([key, value]) => !isDeepStrictEqual(present[key], value))
      .reduce((result, [key, value]) => servers.set(result, key, value, empties), text);
  };
  const remove: Part["remove"] = (text, empties) =>
    addedArguments(host, servers.read(text)) ? servers.remove(text, empties) : text;
  return { what: "tools", file: mcpFile, add, remove };
}

function skillPart(host: HostName, url: string | undefined): Part {
  const isOurs = (text: string): boolean => text.includes(SKILL_MARK);
  return {
    what: "skill",
    file: `${SETTINGS[host].skillsFolder}/${NAME}/SKILL.md`,
    add: (text) => (!text || isOurs(text) ? skillText(url).replaceAll("\n", lineEndOf(text)) : text),
    remove: (text) => (isOurs(text) ? "" : text),
  };
}

export function partsOf(host: HostName, program: Program, url: string | undefined): Part[] {
  return [toolsPart(host, program), hooksPart(host, program), skillPart(host, url)];
}
