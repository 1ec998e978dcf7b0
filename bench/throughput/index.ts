import { figure, yesOrNo } from "../harness/checks.ts";
import { itemAt } from "../harness/lookup.ts";
import { hasFigure, medianOf, medianRatio, type Round } from "../harness/rounds.ts";
import type { Group } from "../harness/row.ts";
import { describePeers, PEERS } from "../peers/index.ts";
import { barChart } from "../report/chart.ts";
import { ROWS, type ThroughputRow } from "./rows.ts";

const DEFAULT_PEER_TARGETS: Record<string, number> = { ntfy: 2 };
const SERVERS = ["ours", ...PEERS.map(({ name }) => name)];

const rateHeading = (name: string) => `${name} per second`;
const ratioHeading = (name: string) => `ours ÷ ${name}`;

function peerCells({ peerTargets }: ThroughputRow, rounds: Round[]): [heading: string, cell: string][] {
  return PEERS.filter(({ name }) => hasFigure(rounds, name)).map(({ name }) => {
    const ratio = medianRatio(rounds, "ours", name);
    const target = peerTargets?.[name] ?? DEFAULT_PEER_TARGETS[name];
    return [
      ratioHeading(name),
      figure(ratio) + (target ? ` (≥ ${target}: ${yesOrNo(ratio >= target)})` : ""),
    ];
  });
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
    const ratio = medianRatio(rounds, "ours", "floor");
    return {
      ...Object.fromEntries([...rates, ...peerCells(row, rounds)]),
      ratio: ratio.toFixed(3),
      target: row.target.toFixed(2),
      met: yesOrNo(ratio >= row.target),
    };
  },

  chart: (results) =>
    barChart({
      title: "Throughput on one core, as a share of the floor (higher is better)",
      series: ["Technocore", ...SERVERS.slice(1)],
      rows: results.map(({ row, rounds }) => ({
        label: row.work,
        target: row.target,
        values: SERVERS.map((name) =>
          hasFigure(rounds, name) ? medianRatio(rounds, name, "floor") : undefined,
        ),
      })),
    }),
};
