import { join } from "node:path";
import { anthropicApi, geminiApi, responsesApi } from "./model.ts";

const installed = (path) => join(process.env.TEST_HOSTS, "node_modules", path);
const lines = (text) => text.trimEnd().split("\n");
const codexCall = (name, args, namespace) => ({
  type: "function_call",
  name,
  namespace,
  arguments: JSON.stringify(args),
});

/**
 * How to run each host. `homeFiles` and `headless` stand for a user who has signed in, trusts the folder and says
 * yes to every question. They hold nothing about Technocore: all of that must come from setup.
 */
export const HOSTS = {
  claude: {
    program: installed(`@anthropic-ai/claude-code-linux-${process.arch}/claude`),
    api: anthropicApi,
    variables: (url) => ({
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "dummy",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: "false",
    }),
    homeFiles: (folder) => ({
      ".claude.json": JSON.stringify({
        hasCompletedOnboarding: true,
        customApiKeyResponses: { approved: ["dummy"], rejected: [] },
        projects: { [folder]: { hasTrustDialogAccepted: true } },
      }),
    }),
    headless: (prompt) => [
      "-p",
      prompt,
      "--allowedTools",
      "Write,Bash,mcp__technocore,mcp__plugin_technocore_technocore",
    ],
    conversation: (body) => body.messages,
    findTools: { name: "ToolSearch", args: { query: "+technocore say", max_results: 20 } },
    offered: (body) => body.tools.map(({ name }) => name),
    tool: (name, args) => ({ name: `mcp__technocore__${name}`, args }),
    shell: (command) => ({ name: "Bash", args: { command } }),
    write: (folder, file, content) => ({ name: "Write", args: { file_path: join(folder, file), content } }),
  },
  codex: {
    program: installed(".bin/codex"),
    api: responsesApi,
    variables: () => ({ DUMMY_KEY: "dummy" }),
    homeFiles: (folder, url) => ({
      ".codex/config.toml": `model = "gpt-5.5"
model_provider = "scripted"
notice.model_migrations = { "gpt-5.5" = "gpt-6-sol" }
model_providers.scripted = { name = "scripted", base_url = "${url}/v1", wire_api = "responses", env_key = "DUMMY_KEY" }
projects.${JSON.stringify(folder)}.trust_level = "trusted"
`,
    }),
    headless: (prompt, url) => [
      ...["exec", "--dangerously-bypass-hook-trust", "--dangerously-bypass-approvals-and-sandbox"],
      ...["-c", `model_providers.scripted.base_url="${url}/v1"`, prompt],
    ],
    conversation: (body) => body.input,
    findTools: {
      type: "tool_search_call",
      execution: "client",
      arguments: { query: "technocore say post", limit: 20 },
    },
    offered: (body) =>
      body.input
        .flatMap((item) => (item.type === "tool_search_output" ? item.tools : []))
        .flatMap(({ name, tools = [] }) => tools.map((tool) => `${name}__${tool.name}`)),
    tool: (name, args) => codexCall(name, args, "mcp__technocore"),
    shell: (cmd) => codexCall("exec_command", { cmd, login: false, yield_time_ms: 30_000 }),
    write: (_, file, content) => ({
      type: "custom_tool_call",
      name: "apply_patch",
      input: `*** Begin Patch\n*** Add File: ${file}\n+${lines(content).join("\n+")}\n*** End Patch\n`,
    }),
  },
  gemini: {
    program: installed(".bin/gemini"),
    api: geminiApi,
    variables: (url) => ({ GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: "dummy" }),
    homeFiles: (folder) => ({
      ".gemini/settings.json": JSON.stringify({
        security: { auth: { selectedType: "gemini-api-key" } },
        privacy: { usageStatisticsEnabled: false },
      }),
      ".gemini/trustedFolders.json": JSON.stringify({ [folder]: "TRUST_FOLDER" }),
    }),
    headless: (prompt) => ["-p", prompt, "--model", "gemini-2.5-pro", "--yolo"],
    conversation: (body) => body.contents,
    offered: (body) => body.tools[0].functionDeclarations.map(({ name }) => name),
    tool: (name, args) => ({ name: `mcp_technocore_${name}`, args }),
    shell: (command) => ({ name: "run_shell_command", args: { command } }),
    write: (_, file_path, content) => ({ name: "write_file", args: { file_path, content } }),
  },
};
