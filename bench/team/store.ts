import { hash } from "node:crypto";
import type { Command } from "../../src/rules/commands.ts";
import { resolveSettings } from "../../src/server/settings/settings.ts";
import { itemAt } from "../harness/lookup.ts";
import { type Server, startTechnocore } from "../harness/servers.ts";
import { sendAll } from "../load/send.ts";
import { copyOf, warmStore } from "../stores/copies.ts";
import { commitAll, writeStore } from "../stores/generate.ts";
import { diffOf } from "../traffic/diffs.ts";
import { roomNames } from "../traffic/names.ts";
import { seededRandom, times } from "../traffic/sequences.ts";
import { distinctTexts } from "../traffic/texts.ts";

export const TEAM_PROFILE = { CHAT_PROFILE: "team" };
export const NAMES: string[] = times(200, (index) => `agent${index}`);
/** It is in the body of the oldest message, and nowhere else, though each of its parts is common. */
export const RARE_WORD = "refreshTokenLeak";

const BODY_ONE_IN = 20;
const MEAN_BODY_BYTES = 21_500;
const MENTION_ONE_IN = 4;
const YEAR_MS = 365 * 86_400_000;
/** Batches are a second apart, so the last is still in the past. */
const GENERATED_OVER_MS = 86_400_000;

/** At 100: a million messages in 1,000 rooms, 10,000 claims and tasks, and 1 GiB of bodies. */
export function teamShape(percent: number) {
  const share = (whole: number) => Math.ceil((whole * percent) / 100);
  return { messages: share(1_000_000), rooms: share(1000), claims: share(10_000), tasks: share(10_000) };
}

type TeamShape = ReturnType<typeof teamShape>;

function* messages({ messages: count, rooms }: TeamShape): Generator<Command> {
  const below = seededRandom(1);
  const pick = <Item>(items: Item[]): Item => itemAt(items, below(items.length));
  const [texts, names] = [distinctTexts(), roomNames(rooms)];
  for (let index = 0; index < count; index++) {
    const mention = below(MENTION_ONE_IN) === 0 ? `@${pick(NAMES)} ` : "";
    const message = { room: pick(names), from: pick(NAMES), text: mention + texts.next().value };
    const diff = index % BODY_ONE_IN === 0 ? diffOf(index, below(2 * MEAN_BODY_BYTES)) : undefined;
    const body = index === 0 ? `${diff}+${RARE_WORD}();\n` : diff;
    const members = body ? { body: { bytes: Buffer.byteLength(body), sha256: hash("sha256", body) } } : {};
    yield { kind: "say", ...message, body, members, client: "generator" };
  }
}

function generate(root: string, shape: TeamShape): Promise<void> {
  const texts = distinctTexts();
  const tasks = times(shape.tasks, (index): Command => {
    return { kind: "set", ns: "todo", key: `task-${index}`, value: texts.next().value };
  });
  return writeStore(
    root,
    resolveSettings({ profile: "team" }),
    async (commit) => {
      await commitAll(commit, messages(shape));
      await commitAll(commit, tasks);
      for (const name of NAMES) {
        const paths = times(shape.claims / NAMES.length, (index) => `src/${name}/file-${index}.ts`);
        await commit([{ kind: "take", ns: "files", name, paths, ttlMs: YEAR_MS }]);
        await commit([{ kind: "next", ns: "todo", name, prefix: "", ttlMs: YEAR_MS }]);
      }
    },
    Date.now() - GENERATED_OVER_MS,
  );
}

const copies: Map<number, string> = new Map();

/** Starts a server on a copy of the team's store, which the rows of a run share. */
export async function serveTeam(percent: number, profileDir?: string): Promise<Server> {
  const shape = teamShape(percent);
  // Claims last a year at most, so the store is made anew each year.
  const contents = [shape, new Date().getFullYear()];
  const recipe = { name: `team${percent}`, contents, generate: (root: string) => generate(root, shape) };
  const root = copies.get(percent) ?? (await copyOf(recipe, { outlastsRow: true }));
  copies.set(percent, root);
  await warmStore({ root });
  const server = await startTechnocore({ root, settings: TEAM_PROFILE, profileDir });
  // A name's first request in a minute also records that it is active, which is a write.
  await sendAll(
    server.url,
    NAMES.map((name) => `/inbox/${name}`),
  );
  return server;
}
