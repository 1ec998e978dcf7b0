import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { atLeast, type CheckedRow, figure, type Verdict, worstOf } from "../harness/checks.ts";
import { makeTempDirectory } from "../harness/resources.ts";
import type { Contender, Round } from "../harness/rounds.ts";
import { times } from "../traffic/sequences.ts";
import { runCommand } from "./command.ts";

const RECORDS_PER_ROOM = 1000;
const TEXT =
  "the build is green again, so I am picking up the next task from the queue and will report back here";

/** A Python server's data directory in the flat layout. */
async function writeSource(rooms: number): Promise<string> {
  const source = makeTempDirectory();
  const lines = times(RECORDS_PER_ROOM, (index) => {
    const record = {
      seq: index + 1,
      ts: "2026-01-01T00:00:00.000000Z",
      from: `agent-${index % 7}`,
      text: `${index} ${TEXT}`,
    };
    return `${JSON.stringify(record)}\n`;
  }).join("");
  await mkdir(join(source, "rooms"));
  for (let room = 0; room < rooms; room++)
    await writeFile(join(source, "rooms", `room-${room}.jsonl`), lines);
  return source;
}

async function importing(size: string, rooms: number): Promise<Contender> {
  const source = await writeSource(rooms);
  const root = makeTempDirectory();
  return async () => {
    const { result, seconds, peakMegabytes } = await runCommand<{ records: number }>([
      "import",
      source,
      "--root",
      root,
    ]);
    await rm(root, { recursive: true });
    if (result.records !== rooms * RECORDS_PER_ROOM)
      throw new Error(`only ${result.records} records arrived`);
    return {
      value: result.records / seconds,
      details: { [`${size} MB`]: peakMegabytes, [`${size} records`]: result.records },
    };
  };
}

function peakMemory(rounds: Round[]): Verdict {
  const small = worstOf(rounds, "small MB");
  const large = worstOf(rounds, "large MB");
  const records = (size: string) => figure(worstOf(rounds, `${size} records`));
  return {
    measured: `${figure(small)} MB for ${records("small")} records, ${figure(large)} MB for ${records("large")}`,
    target: "≤ 1.5 times the memory",
    isMet: large <= 1.5 * small,
  };
}

export const IMPORT_ROWS: CheckedRow[] = [
  {
    id: "import",
    work: "import at two sizes, with the start of the process",
    checks: [atLeast("small", 100_000, "records/s"), atLeast("large", 100_000, "records/s"), peakMemory],
    async setUp({ scale }) {
      const rooms = 10 + 5 * scale;
      return { small: await importing("small", rooms), large: await importing("large", 10 * rooms) };
    },
  },
];
