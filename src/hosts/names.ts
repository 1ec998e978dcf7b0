import { ConflictError, RefusedError, TechnocoreError, type Transport } from "../client/internal.ts";
import { parseObject } from "../protocol/json.ts";
import { stemOf } from "../protocol/team/mentions.ts";
import type { NoteJson } from "../protocol/wire.ts";
import { isRunning, machineId, type ProcessId } from "./processes.ts";

// A running agent holds its name as a note on the server, so that agents in other repositories or on other
// machines cannot take it either. The note does not expire, because an idle agent has nothing that would
// renew it. It says which process holds the name, and whoever finds that process gone takes the name over.

const NAMESPACE = "p-agent-names";
const MAX_AGENTS_PER_NAME = 200;
/** An agent renews its name, and so notices if it has lost it, before any step that comes this long after the last. */
export const RENEW_MS = 60_000;
/** A process on another machine cannot be checked, so it counts as gone after this long without a renewal. */
const SILENCE_MS = 30 * 60_000;

export interface AgentId extends ProcessId {
  /** Tells apart the agents of a process that runs several. */
  conversation?: string | undefined;
}

interface Holder extends AgentId {
  machine: string;
  at: number;
}

function* series(base: string): Generator<string> {
  yield base;
  const stem = stemOf(base);
  const first = stem === base ? 2 : Number(base.slice(stem.length + 1)) + 1;
  for (let count = 0; count < MAX_AGENTS_PER_NAME - 1; count++) yield `${stem}-${first + count}`;
}

/** Takes or renews the first of `earlier` that is free, or else the first of `base`, `base-2` and so on. */
export async function leaseName(
  transport: Transport,
  agent: AgentId,
  base: string,
  earlier: readonly string[],
): Promise<string> {
  const candidates = [...series(base)];
  for (const name of new Set([...earlier.filter((each) => candidates.includes(each)), ...candidates]))
    if (await take(transport, agent, name)) return name;
  throw new TechnocoreError(`${MAX_AGENTS_PER_NAME} agents are running as ${base}. Choose another --nick.`);
}

async function take(
  transport: Transport,
  { pid, started, conversation }: AgentId,
  name: string,
): Promise<boolean> {
  const note = await readNote(transport, name);
  const mine: Holder = { machine: machineId(), pid, started, conversation, at: Date.now() };
  const holder = note && (parseObject(note.value ?? "") as Holder | undefined);
  if (holder && !isSame(holder, mine) && !isGone(holder, mine)) return false;
  const body = { value: JSON.stringify(mine), ...(note ? { if_rev: note.rev } : { if_absent: true }) };
  try {
    await transport.send({ kind: "write", path: `/kv/${NAMESPACE}/${name}`, label: "a name's lease", body });
    return true;
  } catch (error) {
    if (error instanceof ConflictError) return false;
    throw error;
  }
}

function isGone(holder: Holder, { machine, at }: Holder): boolean {
  const canCheck = holder.machine === machine && holder.pid > 0;
  return canCheck ? !isRunning(holder) : at - holder.at >= SILENCE_MS;
}

/** Frees the name at once, also for those who cannot see that its process has ended. */
export async function releaseName(transport: Transport, agent: AgentId, name: string): Promise<void> {
  const note = await readNote(transport, name);
  const holder = note && (parseObject(note.value ?? "") as Holder | undefined);
  if (!holder || !isSame(holder, { ...agent, machine: machineId() })) return;
  const path = `/kv/${NAMESPACE}/${name}/delete?if_rev=${note.rev}`;
  await transport.send({ kind: "write", path, label: "a name's lease" });
}

const isSame = (one: Holder, other: Omit<Holder, "at">): boolean =>
  one.machine === other.machine &&
  one.pid === other.pid &&
  one.started === other.started &&
  one.conversation === other.conversation;

async function readNote(transport: Transport, name: string): Promise<NoteJson | undefined> {
  const path = `/kv/${NAMESPACE}/${name}?format=json`;
  try {
    return await transport.readJson<NoteJson>({ path, label: "a name's lease" }, "rev");
  } catch (error) {
    if (error instanceof RefusedError && error.code === "no-note") return undefined;
    throw error;
  }
}
