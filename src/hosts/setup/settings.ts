import { HOSTS, type Host, type HostName } from "../formats.ts";

// What setup puts in each host's settings. None of it depends on the user, so the files can be committed:
// the server's address, its token and the agents' names are kept outside the project.

/** The name of the MCP server and of the skill. */
export const NAME = "technocore";

interface HostSettings {
  title: string;
  hooksFile: string;
  mcpFile: string;
  skillsFolder: string;
  /** How many of the host's units of time make a second. */
  timeoutScale: number;
  /** What the MCP entry needs so that the host passes our variables on. */
  mcpExtras?: object;
  /** Whether the host can read JSON that has comments, or that starts with a byte-order mark. */
  reads: { comments: boolean; byteOrderMark: boolean };
  /** What the host asks the user before any of this runs. */
  asks: string;
}

export const SETTINGS: Record<HostName, HostSettings> = {
  claude: {
    title: "Claude Code",
    // Claude Code reads this file in every worktree of the repository.
    hooksFile: ".claude/settings.local.json",
    mcpFile: ".mcp.json",
    skillsFolder: ".claude/skills",
    timeoutScale: 1,
    reads: { comments: false, byteOrderMark: true },
    asks: 'It will ask about the new MCP server: choose "Use this MCP server". It may then ask before each tool.',
  },
  codex: {
    title: "Codex",
    hooksFile: ".codex/hooks.json",
    mcpFile: ".codex/config.toml",
    skillsFolder: ".agents/skills",
    timeoutScale: 1,
    mcpExtras: {
      env_vars: [
        "FLOP_DIR",
        "TECHNOCORE_URL",
        "TECHNOCORE_TOKEN",
        "TECHNOCORE_NICK",
        "TECHNOCORE_PLAIN_HTTP_HOSTS",
      ],
    },
    reads: { comments: false, byteOrderMark: false },
    asks: "It will ask you to trust the folder and to review the hooks (also in /hooks). It skips them until you do.",
  },
  gemini: {
    title: "Gemini CLI",
    hooksFile: ".gemini/settings.json",
    mcpFile: ".gemini/settings.json",
    skillsFolder: ".agents/skills",
    timeoutScale: 1000,
    // Gemini CLI withholds variables whose names suggest a secret, unless the entry refers to them.
    mcpExtras: { env: { TECHNOCORE_TOKEN: "$TECHNOCORE_TOKEN" } },
    reads: { comments: true, byteOrderMark: false },
    asks: "Start it in this folder. It will ask you to trust the folder, warn of the hooks once, and ask before each tool.",
  },
};

/** Only a backstop: a hook gives up on the server long before. */
const HOOK_SECONDS = 30;
/** Codex allows no more at the end of a session, and warns of a longer time. */
const END_SECONDS = 3;
const WAKE_SECONDS = 7 * 24 * 3600;

/** The words that start this program. */
export type Program = readonly [string, ...string[]];

export interface HookGroup {
  matcher?: string;
  hooks: object[];
}

const shellWord = (word: string): string =>
  /^[\w./:@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** The group of hooks for each event. All three hosts share this form. */
export function hookGroups(host: HostName, program: Program): Record<string, HookGroup> {
  const { events, editTools, attendedVariable }: Host = HOSTS[host];
  const command = [...program, "hook", host].map(shellWord).join(" ");
  const waker = { type: "command", command: `${command} --wait`, asyncRewake: true, timeout: WAKE_SECONDS };
  const groups = Object.entries(events).map(([event, moment]) => {
    const timeout = (moment === "end" ? END_SECONDS : HOOK_SECONDS) * SETTINGS[host].timeoutScale;
    const wakes = attendedVariable !== undefined && (moment === "start" || moment === "stop");
    const hooks = [{ type: "command", command, timeout }, ...(wakes ? [waker] : [])];
    return [event, moment === "edit" ? { matcher: `^(${editTools})$`, hooks } : { hooks }];
  });
  return Object.fromEntries(groups);
}

/** Whether setup wrote this hook, wherever the program was installed at the time. */
export function isOurHook(host: HostName, hook: unknown): boolean {
  return new RegExp(`(^technocore|technocore\\.cjs'?) hook ${host}( --wait)?$`).test(Object(hook).command);
}

const mcpArguments = (host: string): string[] => ["mcp", "--tools", "team", "--agent", host];

export function mcpEntry(host: string, [command, ...words]: Program): { command: string; args: string[] } {
  return { command, args: [...words, ...mcpArguments(host)] };
}

/** The arguments that the user has added to an entry that setup wrote, or `undefined` if it is another entry. */
export function addedArguments(host: HostName, entry: unknown): unknown[] | undefined {
  const { args } = Object(entry);
  if (!Array.isArray(args)) return undefined;
  const ours = mcpArguments(host);
  const start = args.indexOf("mcp");
  return ours.every((word, index) => args[start + index] === word)
    ? args.slice(start + ours.length)
    : undefined;
}
