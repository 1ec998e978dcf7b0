import { randomBytes } from "node:crypto";
import type { Claim, NextOptions, TechnocoreClient } from "../../client/internal.ts";
import { shorten } from "../../protocol/text.ts";
import type { Actions } from "../commands.ts";
import { printWithBody, printWriteNotices, readContent } from "../content.ts";
import type { Flags } from "../flags.ts";
import { claimLine, print, printDetails, timeLeft } from "../output.ts";
import { connect, waitOf } from "../session.ts";
import { pathsInWorktree, stagedFiles } from "../worktree.ts";

const FILES = "files";
const TODO = "todo";
const LISTED_CHARS = 160;

/** Only the default namespace holds files. In any other, a path is just a name, such as `db/staging`. */
const pathsOf = ({ ns = FILES }: Flags<"claimNs">, paths: string[]): string[] =>
  ns === FILES ? pathsInWorktree(paths) : paths;

const orAll = (paths: string[]): string[] | undefined => (paths.length > 0 ? paths : undefined);

async function printTaken(flags: Flags<"json">, claims: Claim[]): Promise<void> {
  for (const claim of claims)
    await print(flags, claim, "yours for ", timeLeft(claim.expires), ": ", { text: claim.path });
}

type TaskFlags = Flags<"taskNs" | "prefix" | "claimTtl" | "waitForNews" | "waitLimit" | "json">;

/** @returns whether there was a task. */
async function takeTask(
  client: TechnocoreClient,
  flags: TaskFlags,
  settlement?: NextOptions,
): Promise<boolean> {
  const options = { prefix: flags.prefix, ttlSeconds: flags.ttl, ...waitOf(flags), ...settlement };
  const task = await client.tasks.next(flags.ns ?? TODO, options);
  if (!task) return false;
  const { key, value, summary } = task;
  const content = summary === undefined ? { text: value } : { text: summary, body: value };
  await printWithBody(flags, task, content, (text) => [{ text: key }, "\t", { text }]);
  return true;
}

async function settle(
  flags: TaskFlags & Flags<"next" | "url">,
  key: string,
  state: "done" | "failed",
): Promise<void> {
  const client = connect(flags);
  const wantsNext = flags.next || waitOf(flags).waitSeconds !== undefined;
  if (!wantsNext) await client.tasks[state](flags.ns ?? TODO, key);
  else if (await takeTask(client, flags, { [state]: key })) return;
  await print(flags, { key, state }, `${state}: `, { text: key }, wantsNext ? " (no free task)" : "");
}

/** Tasks are handed out in the order of their keys, so a key that starts with the time keeps them in line. */
const newKey = (): string => Date.now().toString(36) + randomBytes(2).toString("hex");

export const actions: Actions<"claims"> = {
  async "claim take"(flags, { paths }) {
    const options = { ttlSeconds: flags.ttl, ...waitOf(flags) };
    await printTaken(
      flags,
      await connect(flags).claims.take(flags.ns ?? FILES, pathsOf(flags, paths), options),
    );
  },

  async "claim renew"(flags) {
    const renewed = await connect(flags).claims.renew(flags.ns ?? FILES);
    await printTaken(flags, renewed);
    if (renewed.length === 0) await printDetails(flags, "you hold nothing");
  },

  async "claim release"(flags, { paths }) {
    const released = await connect(flags).claims.release(flags.ns ?? FILES, orAll(pathsOf(flags, paths)));
    for (const claim of released) await print(flags, claim, "released ", { text: claim.path });
    if (released.length === 0) await printDetails(flags, "you held nothing there");
  },

  async "claim list"(flags, { paths }) {
    const claims = await connect(flags).claims.list(flags.ns ?? FILES, {
      paths: orAll(pathsOf(flags, paths)),
    });
    for (const claim of claims) await print(flags, claim, ...claimLine(claim));
  },

  async "claim check"(flags, args) {
    const paths = args.paths.length > 0 ? pathsOf(flags, args.paths) : stagedFiles();
    if (paths.length === 0) return;
    const client = connect(flags);
    const conflicts = await client.claims.conflicts(flags.ns ?? FILES, paths);
    if (conflicts.length === 0) return;
    for (const claim of conflicts) await print(flags, claim, ...claimLine(claim));
    const hint = (await client.name()) ? "" : " If one of them is you, set TECHNOCORE_NICK.";
    throw new Error(`others hold these paths. Ask them to release, or leave those files out.${hint}`);
  },

  async "task add"(flags, args) {
    const client = connect(flags);
    const { ns = TODO, id: key = newKey() } = flags;
    const { text, body } = await readContent(client, flags, args.text, "an argument");
    // A final newline is no part of a task, and would cost it a body.
    const written = await client.tasks.add(ns, key, body ? text : text.replace(/^(.*)\n$/, "$1"), { body });
    printWriteNotices(written);
    await print(flags, { ns, key, ...written }, "added ", { text: key });
  },

  async "task next"(flags) {
    if (!(await takeTask(connect(flags), flags))) throw new Error("there is no free task.");
  },

  "task done": (flags, { key }) => settle(flags, key, "done"),
  "task failed": (flags, { key }) => settle(flags, key, "failed"),

  async "task list"(flags) {
    for (const task of await connect(flags).tasks.list(flags.ns ?? TODO, flags)) {
      const { key, state, name, summary } = task;
      const status = { text: name ? `${state} by ${name}` : state };
      await print(flags, task, { text: key }, "\t", status, "\t", { text: shorten(summary, LISTED_CHARS) });
    }
  },
};
