import { figure, yesOrNo } from "../harness/checks.ts";
import { itemAt } from "../harness/lookup.ts";
import { hasFigure, medianOf, medianRatio, type Round } from "../harness/rounds.ts";
import type { Cells, Group } from "../harness/row.ts";
import { describePeers, PEERS } from "../peers/index.ts";
import { barChart } from "../report/chart.ts";
import { ROWS, type ThroughputRow } from "./rows.ts";

const SERVERS = ["ours", ...PEERS.map(({ name }) => name)];

const rateHeading = (name: string) => `${name} per second`;
const ratioHeading = (name: string) => `ours ÷ ${name}`;

function peerCells(rounds: Round[]): [heading: string, cell: string][] {
  return PEERS.filter(({ name }) => hasFigure(rounds, name)).map(({ name }) => [
    ratioHeading(name),
    figure(medianRatio(rounds, "ours", name)),
  ]);
}

function verdict({ target }: ThroughputRow, rounds: Round[]): Cells {
  if (typeof target === "number")
    return { target: target.toFixed(2), met: yesOrNo(medianRatio(rounds, "ours", "floor") >= target) };
  const { aheadOf } = target;
  const met = hasFigure(rounds, aheadOf) ? yesOrNo(medianRatio(rounds, "ours", aheadOf) > 1) : "unknown";
  return { target: `ahead of ${aheadOf}`, met };
}

/** Rates, judged as a share of the floor's. Every contender gets a column. */
export const throughput: Group<ThroughputRow> = {
  name: "throughput",
  rows: ROWS,
  headings: [
    "work",
    ...["ours", "floor"].map(rateHeading),
    "ratio",
    "target",
    "met",
    ...PEERS.flatMap(({ name }) => [rateHeading(name), ratioHeading(name)]),
  ],
  remark: describePeers,

  cells(row, rounds) {
    const rates = Object.keys(itemAt(rounds, 0)).map((name) => [
      rateHeading(name),
      figure(medianOf(rounds, name)),
    ]);
    return {
      ...Object.fromEntries([...rates, ...peerCells(rounds)]),
      ratio: medianRatio(rounds, "ours", "floor").toFixed(3),
      ...verdict(row, rounds),
    };
  },

  chart: (results) =>
    barChart({
      title: "Throughput on one core, as a share of the floor (higher is better)",
      series: ["Technocore", ...SERVERS.slice(1)],
      rows: results.map(({ row, rounds }) => ({
        label: row.work,
        target: typeof row.target === "number" ? row.target : undefined,
        values: SERVERS.map((name) =>
          hasFigure(rounds, name) ? medianRatio(rounds, name, "floor") : undefined,
        ),
      })),
    }),
};
