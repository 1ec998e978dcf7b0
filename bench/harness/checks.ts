// A check compares a row's figures with its target, and gives the text for the table.

import { figureIn, medianOf, medianRatio, type Round } from "./rounds.ts";
import type { Cells, Row } from "./row.ts";

export interface Verdict {
  measured: string;
  target: string;
  isMet: boolean;
}

export type Check = (rounds: Round[]) => Verdict;

export interface CheckedRow extends Row {
  checks: Check[];
}

/** Reduces the named figure of several rounds to one number. */
type Summary = (rounds: Round[], name: string) => number;

export const yesOrNo = (isMet: boolean): string => (isMet ? "yes" : "no");

/** Formats a number with three significant digits, or as a whole number from 1,000 up. */
export function figure(value: number): string {
  return value.toLocaleString(
    "en-US",
    value < 1000 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );
}

function bound(sign: string, holds: (value: number, limit: number) => boolean) {
  return (name: string, limit: number, unit: string, summarize: Summary = medianOf): Check =>
    (rounds) => {
      const value = summarize(rounds, name);
      const target = `${sign} ${figure(limit)} ${unit}`;
      return { measured: `${figure(value)} ${unit}`, target, isMet: holds(value, limit) };
    };
}

export const atMost = bound("≤", (value, limit) => value <= limit);

export const atLeast = bound("≥", (value, limit) => value >= limit);

/** The largest value, for a target that must hold in every round. A median could hide a miss. */
export function worstOf(rounds: Round[], name: string): number {
  return Math.max(...rounds.map((round) => figureIn(round, name)));
}

/** Makes checks that compare two times in milliseconds. */
function comparison(unit: string, compare: typeof medianRatio) {
  return (name: string, baseline: string, limit: number): Check =>
    (rounds) => {
      const check = atMost(name, limit, unit, () => compare(rounds, name, baseline))(rounds);
      const [own, other] = [name, baseline].map((each) => figure(medianOf(rounds, each)));
      return { ...check, measured: `${own} ms against ${other}: ${check.measured}` };
    };
}

export const timesAtMost = comparison("times", medianRatio);

export const longerByAtMost = comparison(
  "ms more",
  (rounds, name, baseline) => medianOf(rounds, name) - medianOf(rounds, baseline),
);

export function checkedCells({ checks }: CheckedRow, rounds: Round[]): Cells {
  const verdicts = checks.map((check) => check(rounds));
  return {
    measured: verdicts.map(({ measured }) => measured).join("; "),
    target: verdicts.map(({ target }) => target).join("; "),
    met: yesOrNo(verdicts.every(({ isMet }) => isMet)),
  };
}
