import { isObject } from "../protocol/json.ts";

// All that differs between agent hosts. To support another, add its entry to HOSTS.

/** The points in an agent's work at which a hook runs. `idle` has no event: a background hook waits for it. */
export type Moment = "start" | "prompt" | "edit" | "tool" | "stop" | "idle" | "end";

export interface Host {
  /** The host's name for each event that has a hook. */
  events: Record<string, Exclude<Moment, "idle">>;
  /** Matches the names of the tools that change files. */
  editTools: string;
  /** The variable that names the folder in which the host was started, if the agent can leave that folder. */
  projectVariable?: string;
  /** The variable that names the conversation in the agent's shell. */
  sessionVariable?: string;
  /** Matches the command line of a process of the host that runs many agents, each in its own conversation. */
  sharedProcess?: RegExp;
  /** The variable that is `1` when a person has the host open. Otherwise a background hook would hold it up. */
  attendedVariable?: string;
  /** The output that stops a tool call. */
  refusal: Format;
  /** The output that makes a turn go on. */
  continuation: Format;
}

type Format = (event: string, text: string) => object;

const addContext: Format = (hookEventName, additionalContext) => ({
  hookSpecificOutput: { hookEventName, additionalContext },
});
const block: Format = (_, reason) => ({ decision: "block", reason });
const denyPermission: Format = (hookEventName, permissionDecisionReason) => ({
  hookSpecificOutput: { hookEventName, permissionDecision: "deny", permissionDecisionReason },
});

export const HOSTS = {
  claude: {
    events: {
      SessionStart: "start",
      UserPromptSubmit: "prompt",
      PreToolUse: "edit",
      PostToolBatch: "tool",
      Stop: "stop",
      SessionEnd: "end",
    },
    editTools: "Edit|Write|MultiEdit|NotebookEdit",
    projectVariable: "CLAUDE_PROJECT_DIR",
    sessionVariable: "CLAUDE_CODE_SESSION_ID",
    attendedVariable: "CLAUDE_CODE_SESSION_ATTENDED",
    refusal: denyPermission,
    // A block would show the model its reason twice, and the user an error.
    continuation: addContext,
  },
  codex: {
    events: {
      SessionStart: "start",
      UserPromptSubmit: "prompt",
      PreToolUse: "edit",
      PostToolUse: "tool",
      Stop: "stop",
      SessionEnd: "end",
    },
    editTools: "apply_patch",
    sessionVariable: "CODEX_SESSION_ID",
    sharedProcess: / app-server\b/,
    refusal: denyPermission,
    continuation: block,
  },
  gemini: {
    events: {
      SessionStart: "start",
      BeforeAgent: "prompt",
      BeforeTool: "edit",
      AfterTool: "tool",
      AfterAgent: "stop",
      SessionEnd: "end",
    },
    editTools: "write_file|replace",
    projectVariable: "GEMINI_PROJECT_DIR",
    refusal: (_, reason) => ({ decision: "deny", reason }),
    continuation: block,
  },
} satisfies Record<string, Host>;

export type HostName = keyof typeof HOSTS;

export const isHost = (name: string): name is HostName => Object.hasOwn(HOSTS, name);

/** What a host tells a hook. */
export interface HookEvent {
  name: string;
  moment: Moment;
  session: string;
  cwd: string | undefined;
  /** The file in which the host records the conversation, with what hooks have added to it. */
  transcript: string | undefined;
  /** A subagent shares its parent's process and name, but what it is told never reaches the parent. */
  isSubagent: boolean;
  /** Why a conversation starts or ends, such as `compact` or `clear`. */
  cause: string | undefined;
  prompt: string | undefined;
  /** At a stop: whether a hook has already made this turn go on. */
  wasContinued: boolean | undefined;
  /** The files that an edit is about to change. */
  files: string[];
}

const PATCHED_FILE = /^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$/gm;

const text = (value: unknown): string | undefined => (typeof value === "string" && value ? value : undefined);

/** @returns `undefined` for an event that needs no hook. */
export function readEvent(
  host: Host,
  input: Record<string, unknown>,
  isWaiter: boolean,
): HookEvent | undefined {
  const name = text(input.hook_event_name) ?? "";
  const moment = isWaiter ? "idle" : Object.hasOwn(host.events, name) ? host.events[name] : undefined;
  if (!moment) return undefined;
  if (moment === "edit" && !new RegExp(`^(?:${host.editTools})$`).test(text(input.tool_name) ?? ""))
    return undefined;
  const tool = moment === "edit" && isObject(input.tool_input) ? input.tool_input : {};
  const patched = Array.from(text(tool.command)?.matchAll(PATCHED_FILE) ?? [], ([, path]) => path?.trim());
  return {
    name,
    moment,
    session: text(input.session_id) ?? "",
    cwd: text(input.workspace_cwd ?? input.cwd),
    transcript: text(input.transcript_path),
    isSubagent: text(input.agent_id) !== undefined,
    cause: text(input.source ?? input.reason),
    prompt: text(input.prompt),
    wasContinued: typeof input.stop_hook_active === "boolean" ? input.stop_hook_active : undefined,
    files: [tool.file_path, tool.notebook_path, ...patched].flatMap((path) => text(path) ?? []),
  };
}

/** The output that puts `forModel` in front of the model, and shows `forPerson` to the user. */
export function formatOutput(
  host: Host,
  { name, moment }: HookEvent,
  { forModel, forPerson }: { forModel?: string | undefined; forPerson?: string | undefined },
): object {
  const notice = { systemMessage: forPerson };
  if (forModel === undefined) return notice;
  const format = moment === "edit" ? host.refusal : moment === "stop" ? host.continuation : addContext;
  return { ...notice, ...format(name, forModel) };
}
