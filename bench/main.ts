import { resolve } from "node:path";
import { bridges } from "./bridges/index.ts";
import { useCheckout } from "./harness/checkout.ts";
import { describeMachine, prepareMachine } from "./harness/machine.ts";
import { type Options, readOptions, selectRows, usage } from "./harness/options.ts";
import { releaseResources } from "./harness/resources.ts";
import { runRounds } from "./harness/rounds.ts";
import type { Cells, Group, Result, Row } from "./harness/row.ts";
import { markdownTable } from "./harness/table.ts";
import { interfaces } from "./interfaces/index.ts";
import { operations } from "./operations/index.ts";
import { upgrade } from "./operations/upgrade.ts";
import { page } from "./page/index.ts";
import { postgres } from "./postgres/index.ts";
import { checkWritable, writeGroup } from "./report/document.ts";
import { scale } from "./scale/index.ts";
import { sweep } from "./sweep/index.ts";
import { team, tokens } from "./team/index.ts";
import { throughput } from "./throughput/index.ts";

const GROUPS: Group[] = [
  tokens,
  team,
  throughput,
  scale,
  interfaces,
  page,
  operations,
  postgres,
  bridges,
  sweep,
  upgrade,
];

/** Measures one row. Progress goes to stderr, which leaves stdout to the Markdown. */
async function measureRow(row: Row, options: Options): Promise<Result> {
  console.error(`${row.id}: ${row.work}`);
  try {
    const contenders = await row.setUp({
      profileDir: options.profileRoot && resolve(options.profileRoot, row.id),
      scale: options.scale,
      released: options.released,
    });
    const rounds = await runRounds(contenders, options);
    if (rounds.length === 0) throw new Error("every round was void");
    return { row, rounds };
  } catch (error) {
    console.error(`  failed: ${(error as Error).message}`);
    process.exitCode = 1;
    return { row, rounds: [] };
  } finally {
    await releaseResources();
  }
}

function tableLine(group: Group, { row, rounds }: Result, options: Options): Cells {
  if (rounds.length === 0) return { work: `${row.work} (failed)` };
  const voided = options.rounds - rounds.length;
  const caveat = voided > 0 ? ` (${voided} of ${options.rounds} rounds void)` : "";
  return { work: row.work + caveat, ...group.cells(row, rounds) };
}

async function main(): Promise<void> {
  const options = readOptions();
  if (options.help) return console.log(usage(GROUPS));
  const groups = selectRows(GROUPS, options.only);
  if (options.write) checkWritable(groups, options);
  useCheckout(options.checkout);
  prepareMachine();
  const method = `${describeMachine()} Median of ${options.rounds} × ${options.seconds} s.`;

  for (const group of groups) {
    const results: Result[] = [];
    for (const row of group.rows) results.push(await measureRow(row, options));
    const lines = results.map((result) => tableLine(group, result, options));
    const section = [markdownTable(lines, group.headings), group.remark?.()].filter(Boolean).join("\n\n");
    console.log(`\n${section}`);
    if (options.write) writeGroup(group, results, `${section}\n\n${method}`);
  }
  console.log(`\n${method}`);
}

await main().catch((error: Error) => {
  console.error(`bench: ${error.message}`);
  process.exitCode = 2;
});
