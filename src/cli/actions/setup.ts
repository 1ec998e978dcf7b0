import { homedir } from "node:os";
import { resolveAddress, Transport } from "../../client/internal.ts";
import { lastHookAt } from "../../hosts/agent.ts";
import { connectionTo, namedNick, namedUrl } from "../../hosts/connection.ts";
import { type HostName, isHost } from "../../hosts/formats.ts";
import { ownServerUrl, stopServer } from "../../hosts/own-server.ts";
import {
  findProject,
  type Project,
  type ProjectConfig,
  readConfig,
  removeConfig,
  saveConfig,
} from "../../hosts/project.ts";
import { type Plan, planChanges } from "../../hosts/setup/changes.ts";
import { findHosts, findProgram, HOST_NAMES, hostsSetUp, isInUse } from "../../hosts/setup/machine.ts";
import { partsOf } from "../../hosts/setup/parts.ts";
import { mcpEntry, NAME, SETTINGS } from "../../hosts/setup/settings.ts";
import { quote } from "../../protocol/text.ts";
import type { Actions } from "../commands.ts";
import { describe, report } from "../failure.ts";
import { printLine } from "../output.ts";

/** Editors get the tools alone, and the user pastes their settings. */
const EDITORS = [
  { host: "cursor", title: "Cursor", file: ".cursor/mcp.json", key: "mcpServers" },
  { host: "vscode", title: "VS Code", file: ".vscode/mcp.json", key: "servers" },
];
const CHECK_TIMEOUT_MS = 10_000;

const planToAdd = (project: Project, host: HostName, { url }: ProjectConfig): Plan =>
  planChanges(project, host, partsOf(host, findProgram(), url), "add");

function fail(problem: unknown): void {
  report(problem);
  process.exitCode = 1;
}

/** One host's failure does not keep the others from being done. */
async function forEachHost(hosts: HostName[], step: (host: HostName) => Promise<void>): Promise<void> {
  for (const host of hosts)
    await step(host).catch((error) => fail(`${SETTINGS[host].title}: ${describe(error)}`));
}

async function applyPlan(host: HostName, plan: Plan, verb: string, otherwise: string): Promise<void> {
  plan.apply();
  await printLine(`${SETTINGS[host].title}${plan.changes.length > 0 ? "" : `: ${otherwise}`}`);
  for (const { file, parts } of plan.changes) await printLine(`  ${verb} ${parts.join(" and ")}: ${file}`);
}

const commentsWarning = (host: HostName, file: string): string =>
  `${SETTINGS[host].title} ignores ${file} for as long as it has comments. Take them out.`;

/** What is not given again stays as it was. An empty `url` goes back to the project's own server. */
function updatedConfig(
  project: Project,
  hosts: HostName[],
  flags: { nick?: string; url?: string },
): ProjectConfig {
  const old = readConfig(project) ?? {};
  const nick = flags.nick === undefined ? undefined : namedNick(flags.nick);
  const nicks = { ...old.nicks, ...Object.fromEntries(nick ? hosts.map((host) => [host, nick]) : []) };
  const url = namedUrl(project, flags.url);
  if (!url) return { nicks };
  const { origin, token } = resolveAddress({ baseUrl: url });
  // The page offers its own address for setup. Saved as a URL, the project's server would no longer start by itself.
  if (origin === ownServerUrl(project)) return { nicks };
  return { url: origin, token: token || (origin === old.url ? old.token : undefined), nicks };
}

async function checkServer(project: Project, url: string | undefined): Promise<string> {
  const options = { maxRetries: 0, requestTimeoutMs: CHECK_TIMEOUT_MS };
  const transport = new Transport({ ...connectionTo(project, { url: url ?? "" }), ...options });
  // A private server describes itself to anyone, so only a read shows that the token is good.
  await transport.send({ kind: "read", path: "/rooms?limit=1", label: "the rooms" });
  if (!(await transport.has("inbox")))
    throw new Error(
      `${transport.origin} is not a team server. Give another --url, or --url "" for the project's own.`,
    );
  return `Server: ${url ?? `this project's own, with its data in ${project.directory}`}`;
}

async function install(
  project: Project,
  hosts: HostName[],
  flags: { nick?: string; url?: string },
): Promise<void> {
  const config = updatedConfig(project, hosts, flags);
  // The skills of hosts that were set up earlier name the server too.
  const others = config.url === readConfig(project)?.url ? [] : hostsSetUp(project);
  saveConfig(project, config);
  await forEachHost([...new Set([...hosts, ...others])], async (host) => {
    const plan = planToAdd(project, host, config);
    await applyPlan(host, plan, "added", "already set up");
    if (plan.changes.length > 0) await printLine(`  ${SETTINGS[host].asks}`);
    for (const file of plan.unreadable) report(commentsWarning(host, file));
  });
  await printLine(`Server: ${config.url ?? "this project's own, which starts with the first agent"}`);
  if (config.url)
    await checkServer(project, config.url).catch((error) => report("it cannot be used yet", error));
  if (findProgram().length > 1)
    await printLine(
      'These files name this copy by its path. To share them, put "technocore" on your PATH and run this again.',
    );
}

async function printEditorSettings(editors: typeof EDITORS): Promise<void> {
  for (const { host, title, file, key } of editors) {
    await printLine(`${title} gets the tools, but no messages unasked, from this in ${file}:`);
    const entry = mcpEntry(host, findProgram());
    await printLine(`  ${JSON.stringify({ [key]: { [NAME]: entry } })}`);
  }
}

async function remove(project: Project, hosts: HostName[]): Promise<void> {
  await forEachHost(hosts, async (host) => {
    const { skillsFolder } = SETTINGS[host];
    const isSkillNeeded = hostsSetUp(project).some(
      (other) => other !== host && SETTINGS[other].skillsFolder === skillsFolder,
    );
    const parts = partsOf(host, findProgram(), undefined).filter(
      ({ what }) => what !== "skill" || !isSkillNeeded,
    );
    await applyPlan(host, planChanges(project, host, parts, "remove"), "removed", "nothing to remove");
  });
  if (isInUse(project) || !readConfig(project)) return;
  removeConfig(project);
  await stopServer(project);
  await printLine(`Any messages and notes are kept, in ${project.directory}`);
}

async function check(project: Project, hosts: HostName[]): Promise<void> {
  const config = readConfig(project);
  if (!config || hosts.length === 0)
    throw new Error(`${project.root} is not set up. Run "technocore setup" in it.`);
  await checkServer(project, namedUrl(project)).then(printLine, (error) =>
    fail(`Server: ${describe(error)}`),
  );
  await forEachHost(hosts, async (host) => {
    const { title, asks } = SETTINGS[host];
    const { changes, unreadable } = planToAdd(project, host, config);
    const stale = changes.map(({ file, parts }) => `${parts.join(" and ")} in ${file}`);
    if (stale.length > 0)
      throw new Error(`missing or out of date: ${stale.join(", ")}. Run "technocore setup ${host}".`);
    for (const file of unreadable) fail(commentsWarning(host, file));
    if (unreadable.length > 0) return;
    const ranAt = lastHookAt(project, host);
    const hooks = ranAt
      ? `a hook last ran at ${new Date(ranAt).toISOString().slice(0, 16)}Z`
      : `no hook has run yet. ${asks}`;
    await printLine(`${title}: set up; ${hooks}`);
  });
}

export const actions: Actions<"setup"> = {
  async setup(flags, { hosts: words }) {
    const names = [...new Set(words.map((word) => word.toLowerCase()))];
    const editors = EDITORS.filter(({ host }) => names.includes(host));
    const unknown = names.find((name) => !isHost(name) && !editors.some(({ host }) => host === name));
    const choices = [...HOST_NAMES, ...EDITORS.map(({ host }) => host)].join(", ");
    if (unknown !== undefined) throw new Error(`there is no host ${quote(unknown)}. Choose from ${choices}.`);
    if ([flags.check, flags.remove, flags.nick ?? flags.url].filter((flag) => flag !== undefined).length > 1)
      throw new Error("--check and --remove take no other flag.");

    const project = findProject();
    const named = names.filter(isHost);
    if (flags.check) return check(project, names.length > 0 ? named : hostsSetUp(project));
    if (flags.remove) return remove(project, names.length > 0 ? named : HOST_NAMES);

    // There, the hosts would take these files for the user's settings, and apply them to every project.
    if (project.root === homedir()) throw new Error("this is your home folder. Run setup in a project.");
    const hosts = names.length > 0 ? named : findHosts(project);
    if (names.length === 0 && hosts.length === 0)
      throw new Error(`no agent host was found. Name one of ${choices}.`);
    await install(project, hosts, flags);
    await printEditorSettings(names.length > 0 ? editors : EDITORS);
  },
};
