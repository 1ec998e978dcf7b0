import { parseArgs } from "node:util";
import { PROJECT } from "./checkout.ts";
import type { Group, Row } from "./row.ts";

const FLAGS = {
  only: { type: "string", default: "" },
  rounds: { type: "string", default: "5" },
  seconds: { type: "string", default: "2" },
  scale: { type: "string", default: "100" },
  write: { type: "boolean", default: false },
  "cpu-prof": { type: "string" },
  checkout: { type: "string", default: PROJECT },
  released: { type: "string" },
  help: { type: "boolean", short: "h", default: false },
} as const;

export function usage(groups: Group[]): string {
  const sections = groups.map(({ name, isOptional, rows }) =>
    [
      `Group ${name}${isOptional ? ", run only when named" : ""}:`,
      ...rows.map((row) => `  ${row.id.padEnd(28)}${row.work}`),
    ].join("\n"),
  );
  return `Usage: npm run bench -- [options]

Measures the built server beside a floor and prints Markdown tables. Needs Linux, two cores, wrk
and taskset; ntfy and nginx with nchan join in if they are on the PATH. Data goes under TMPDIR, so
that is the disk on which writes are synced. The large store is generated there once and kept, as
technocore-store-*; with its working copies it takes up to 12 GB.

Options:
  --only <a,b>      only these groups, and rows whose id contains one of these
  --rounds <n>      rounds per row, after the warm-up (default ${FLAGS.rounds.default})
  --seconds <n>     length of each contender's turn in a round (default ${FLAGS.seconds.default})
  --scale <n>       size of the large store, in percent (default ${FLAGS.scale.default})
  --write           put the tables in docs/benchmarks.md and draw docs/throughput.svg
  --cpu-prof <dir>  write the server's CPU profiles to <dir>/<row id>/
  --checkout <dir>  measure another built checkout, with this one's load and floors
  --released <dir>  a built checkout of 0.1.0, which writes the store for the upgrade group
  -h, --help        show this

${sections.join("\n\n")}`;
}

function positiveInteger(flag: string, text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`--${flag} takes a whole number from 1 up, not "${text}"`);
  return Number(text);
}

export interface Options {
  only: string[];
  rounds: number;
  seconds: number;
  scale: number;
  write: boolean;
  profileRoot?: string;
  checkout: string;
  released?: string;
  help: boolean;
}

export function readOptions(): Options {
  const { values } = parseArgs({ options: FLAGS });
  return {
    only: values.only.split(",").filter(Boolean),
    rounds: positiveInteger("rounds", values.rounds),
    seconds: positiveInteger("seconds", values.seconds),
    scale: positiveInteger("scale", values.scale),
    write: values.write,
    profileRoot: values["cpu-prof"],
    checkout: values.checkout,
    released: values.released,
    help: values.help,
  };
}

/**
 * Keeps the groups that `fragments` name, and the rows whose id contains one of the others.
 * @param fragments With none, every group that is not optional is kept.
 */
export function selectRows(groups: Group[], fragments: string[]): Group[] {
  if (fragments.length === 0) return groups.filter((group) => !group.isOptional);
  const names = groups.map((group) => group.name);
  const matches = (fragment: string, group: Group, row: Row) =>
    names.includes(fragment) ? fragment === group.name : row.id.includes(fragment);

  const isUsed = (fragment: string) =>
    groups.some((group) => group.rows.some((row) => matches(fragment, group, row)));
  const unmatched = fragments.find((fragment) => !isUsed(fragment));
  if (unmatched) throw new Error(`"${unmatched}" is no group's name and in no row's id; --help lists them`);

  return groups.flatMap((group) => {
    const rows = group.rows.filter((row) => fragments.some((fragment) => matches(fragment, group, row)));
    return rows.length > 0 ? [{ ...group, rows, isPartial: rows.length < group.rows.length }] : [];
  });
}
