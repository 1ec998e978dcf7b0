import { isAbsolute } from "node:path";
import { z } from "zod";
import {
  type Claim,
  type Claimant,
  listClaims as fetchClaims,
  releasePaths,
  Tasks,
  takePaths,
} from "../../client/internal.ts";
import { escapeInvisible, quote, revealHidden } from "../../protocol/text.ts";
import { UNTRUSTED_BANNER } from "../../protocol/wire.ts";
import type { Call } from "../agent.ts";
import { count, name, optional, seconds } from "../arguments.ts";
import { asManyAsFit, hint, lines, MAX_CONTENT_BYTES, untrusted } from "../results.ts";
import { defineTool } from "../tool.ts";
import { waiting } from "../waiting.ts";
import { noteLines, ownSummary } from "./notes.ts";

/** The namespace in which a project's files are claimed. */
const FILES = "files";

const paths = z.array(z.string());
const toMinute = (ts: string): string => `${ts.slice(0, 16)}Z`;
const claimant = async (call: Call): Promise<Claimant> => ({ ns: FILES, name: await call.name() });

/** Each worktree has its own absolute path for a file, so a claim on that would keep nobody out. */
function fromRoot({ project }: Call, path: string): string {
  const relative = isAbsolute(path) ? project?.fromRoot(path) : path;
  if (relative === undefined)
    throw new Error(`give ${quote(path)} as a path from the project's root. Nothing was changed.`);
  return relative;
}

export const claim = defineTool(
  "claim",
  "adds",
  "Reserve files or folders before you edit them, all or none, for an hour. Paths are from the project's root. Waits up to seconds.",
  { paths: paths.min(1), seconds: optional(seconds) },
  async ({ paths, seconds }, call) => {
    const [who, wanted] = [await claimant(call), paths.map((path) => fromRoot(call, path))];
    const { found } = await waiting(call, seconds, (options) =>
      takePaths(call.transport, who, wanted, options),
    );
    return `ok, yours until ${toMinute(found[0]?.expires ?? "")}`;
  },
);

export const release = defineTool(
  "release",
  "adds",
  "Give up these claims, or all of yours.",
  { paths: optional(paths) },
  async ({ paths }, call) => {
    const given = paths?.length ? paths.map((path) => fromRoot(call, path)) : undefined;
    const { length } = await releasePaths(call.transport, await claimant(call), given);
    return length > 0 ? `ok, released ${length}` : "ok, you held nothing there";
  },
);

const claimLine = ({ name, path, task, expires }: Claim): string =>
  `${name} until ${toMinute(expires)} holds ${task ? "task " : ""}${escapeInvisible(path)}`;

export const listClaims = defineTool(
  "list_claims",
  "reads",
  "Who holds which files, or who has or did a namespace's tasks.",
  { namespace: optional(name), offset: optional(count) },
  async ({ namespace = FILES, offset = 0 }, { transport, signal }) => {
    const { claims, done } = await fetchClaims(transport, namespace, { signal });
    const settled = done.map(
      ({ name, key, failed }) => `${name} ${failed ? "set aside" : "finished"} ${key}`,
    );
    const entries = [...claims.map(claimLine), ...settled].slice(offset);
    return asManyAsFit(entries.length, (shown) =>
      lines(
        untrusted(entries.slice(0, shown), `no claims in ${namespace}`),
        shown < entries.length && hint("# more", { offset: offset + shown }),
      ),
    );
  },
);

export const task = defineTool(
  "task",
  "adds",
  "Take the next free note of a namespace as your task. done or failed first settles the task with that key; stop takes no other.",
  {
    namespace: name,
    done: optional(name),
    failed: optional(name),
    stop: optional(z.boolean()),
    seconds: optional(seconds),
  },
  async ({ namespace: ns, done, failed, stop, seconds }, call) => {
    const tasks = new Tasks(call);
    const nick = await call.name();
    const settled = (done ?? failed) && `ok, ${done ? "finished" : "set aside"} ${done ?? failed}`;
    if (done && failed) throw new Error("one call settles one task. Give done or failed, not both.");
    if (stop) {
      if (done) await tasks.done(ns, done, { nick });
      else if (failed) await tasks.failed(ns, failed, { nick });
      return settled || "ok, no task was settled or taken";
    }
    const { found, shortened } = await waiting(call, seconds, (options) =>
      tasks.next(ns, { ...options, nick, done, failed }),
    );
    if (!found) return lines(settled, `(no free task in ${ns})`, shortened);
    const { key, value, summary = value, body, expires } = found;
    const text = revealHidden(value);
    const isShort = Buffer.byteLength(text) <= MAX_CONTENT_BYTES / 2;
    return lines(
      settled,
      `task ${key} is yours until ${toMinute(expires)}`,
      UNTRUSTED_BANNER,
      isShort ? [ownSummary(found), text] : noteLines(key, { ns, key, value: summary, body }),
    );
  },
);
