import { relative, resolve } from "node:path";
import { listClaims, readStart, renewClaims, type Transport } from "../client/internal.ts";
import { isName } from "../protocol/names.ts";
import { covers, MAX_PATHS_PER_REQUEST, normalizePath, ROOT_PATH } from "../protocol/team/paths.ts";
import { quote } from "../protocol/text.ts";
import type { AgentState } from "./agent.ts";
import type { HookEvent } from "./formats.ts";
import { RENEW_MS } from "./names.ts";
import { type Project, pathInWorktree } from "./project.ts";

const FILES = "files";
const MAX_NAMED = 5;

/** Renews the agent's claims on files, and those in the other namespaces in which it was last seen to hold any. */
export async function renewAllClaims(state: AgentState, name: string, transport: Transport): Promise<void> {
  if (Math.abs(Date.now() - (state.claimed?.at ?? 0)) >= RENEW_MS) {
    const { claims } = await readStart(transport, name);
    state.claimed = { namespaces: [...new Set(claims.map(({ ns }) => ns))], at: Date.now() };
  }
  const namespaces = new Set([FILES, ...(state.claimed?.namespaces ?? [])]);
  await Promise.all(Array.from(namespaces, (ns) => renewClaims(transport, { ns, name })));
}

/** A file's name may have a character that no claim can, such as `*`. Then only a folder above it can be held. */
function claimable(path: string): string {
  const result = normalizePath(path);
  if ("path" in result) return result.path;
  return path.includes("/") ? claimable(path.slice(0, path.lastIndexOf("/"))) : ROOT_PATH;
}

/** The reason to refuse an edit, if another name holds any of its files. */
export async function refusalOfEdit(
  { project, name, transport }: { project: Project; name: string; transport: Transport },
  { files, cwd = project.root }: HookEvent,
): Promise<string | undefined> {
  const paths = files
    .map((file) => resolve(cwd, file))
    // A link can be claimed under its own name or its target's.
    .flatMap((file) => [relative(project.root, file), pathInWorktree(project, file)])
    .flatMap((path) => (path === undefined || /^\.\.(?:[/\\]|$)/.test(path) ? [] : claimable(path)));
  const held = new Map<string, string>();
  for (let first = 0; first < paths.length; first += MAX_PATHS_PER_REQUEST) {
    const some = paths.slice(first, first + MAX_PATHS_PER_REQUEST);
    for (const claim of (await listClaims(transport, FILES, { paths: some })).claims) {
      const path = some.find((each) => covers(claim.path, each));
      if (path === undefined || claim.name === name || !isName(claim.name)) continue;
      const until = new Date(claim.expires).toISOString().slice(0, 16);
      held.set(path, `${quote(path)} is claimed by ${claim.name} until ${until}Z.`);
    }
  }
  if (held.size === 0) return undefined;
  const named = [...held.values()].slice(0, MAX_NAMED).join(" ");
  return `Technocore: nothing was changed. ${named} You are ${name}. Do other work, or ask the holder, with an @ mention, to release it.`;
}
