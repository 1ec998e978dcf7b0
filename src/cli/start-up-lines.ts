import { resolve } from "node:path";
import { isLoopback } from "../protocol/hosts.ts";
import { formatDuration, formatSize } from "../protocol/units.ts";
import { NO_LIMIT } from "../rules/limits.ts";
import type { TechnocoreServer } from "../server/create-server.ts";
import { isExposed, type Settings } from "../server/settings/settings.ts";

export function startUpLines(server: TechnocoreServer, hasMcp: boolean): string {
  const { url, settings } = server;
  const base = settings.access === "token" ? `${url}/t/$TOKEN` : url;
  const data = settings.databaseUrl ? "PostgreSQL" : resolve(settings.root);
  return [
    `Technocore is listening on ${url} with its data in ${data}`,
    describeReach(settings),
    describeProfile(settings),
    "",
    ...(settings.access === "token" ? [tokenLine(server)] : []),
    `  Say something:    curl ${base}/r/lobby/say/me/hello`,
    `  Tell an agent:    Read ${base}/skill.md and say hello in the lobby`,
    `  Watch the rooms:  ${url}/humans`,
    ...(hasMcp ? [`  MCP endpoint:     ${url}/mcp`] : []),
    "\n",
  ].join("\n");
}

export function describeReach(settings: Settings): string {
  const { host, publicUrl, access } = settings;
  const rights =
    access === "token"
      ? "needs a token: CHAT_ACCESS=open lets everyone in."
      : `can read and write${isExposed(settings) ? ": CHAT_ACCESS=token makes it private" : ""}.`;
  if (!isLoopback(host))
    return `Other machines can reach it on ${host}, without TLS. Anyone who does ${rights}`;
  const callers = isExposed(settings) ? `, and callers of ${publicUrl || "its proxy"}` : "";
  return `Only this machine can reach it${callers}. Anyone who does ${rights}`;
}

function describeProfile({ profile, idleSeconds, maxRoomBytes, rateWrite }: Settings): string {
  const policy = [
    idleSeconds === 0
      ? "idle rooms and notes are kept"
      : `idle rooms and notes go after ${formatDuration(idleSeconds)}`,
    maxRoomBytes === NO_LIMIT ? "no room is trimmed" : `a room keeps ${formatSize(maxRoomBytes)}`,
    rateWrite === NO_LIMIT ? "writes have no budget" : `a caller gets ${rateWrite} writes a minute`,
  ];
  const other =
    profile === "team" ? "For strangers, use --profile public" : "For your own agents, use --profile team";
  return `Its profile is ${profile}: ${policy.join(", ")}. ${other}.`;
}

/** The printed command has this server's URL and data directory, so it works as pasted. */
function tokenLine({ url, settings, hasTokens }: TechnocoreServer): string {
  const root = `'${resolve(settings.root).replaceAll("'", `'\\''`)}'`;
  const flags = settings.adminToken ? `--url ${url}` : `--url ${url} --root ${root}`;
  const label = hasTokens() ? "Make a token:    " : "Make the first token:";
  return `  ${label} TOKEN=$(technocore admin token create me ${flags})`;
}
