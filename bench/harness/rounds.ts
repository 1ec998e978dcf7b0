import { itemAt } from "./lookup.ts";

export interface Sample {
  /** In the unit of its row. */
  value: number;
  /** Further figures, which join the round by name. */
  details?: Record<string, number>;
  /** Why the value cannot be trusted. It voids the round. */
  fault?: string;
}

/** One of the things that a row compares. It does the row's work for a time. A rejection voids the round. */
export type Contender = (seconds: number) => Promise<Sample>;

export type Contenders = Record<string, Contender>;

/** Each contender's value, by its name. */
export type Round = Record<string, number>;

const WARM_UP_SECONDS = 1;

/**
 * Warms each contender up, then lets them take turns, so that noise on the machine affects all of them alike.
 * @returns The rounds that were not void.
 */
export async function runRounds(
  contenders: Contenders,
  { rounds, seconds }: { rounds: number; seconds: number },
): Promise<Round[]> {
  for (const contender of Object.values(contenders)) await takeTurn(contender, WARM_UP_SECONDS);

  const valid: Round[] = [];
  for (let number = 1; number <= rounds; number++) {
    const round: Round = {};
    const faults: string[] = [];
    for (const [name, contender] of Object.entries(contenders)) {
      const { value, details, fault } = await takeTurn(contender, seconds);
      Object.assign(round, { [name]: value }, details);
      if (fault) faults.push(`${name}: ${fault}`);
    }
    if (faults.length === 0) valid.push(round);
    console.error(
      `  round ${number}: ${faults.length > 0 ? `void, ${faults.join("; ")}` : summarize(round)}`,
    );
  }
  return valid;
}

function takeTurn(contender: Contender, seconds: number): Promise<Sample> {
  return contender(seconds).catch((error: Error) => ({ value: 0, fault: error.message }));
}

function summarize(round: Round): string {
  return Object.entries(round)
    .map(([name, value]) => `${name} ${value.toLocaleString("en-US", { maximumSignificantDigits: 4 })}`)
    .join(", ");
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (itemAt(sorted, Math.floor(middle)) + itemAt(sorted, Math.ceil(middle))) / 2;
}

/** @param fraction 0.99 for the 99th percentile. */
export function percentile(values: number[], fraction: number): number {
  return itemAt(
    values.toSorted((a, b) => a - b),
    Math.floor(values.length * fraction),
  );
}

export function figureIn(round: Round, name: string): number {
  const value = round[name];
  if (value === undefined) throw new Error(`no contender reported "${name}"`);
  return value;
}

export const hasFigure = (rounds: Round[], name: string): boolean => rounds.every((round) => name in round);

export function medianOf(rounds: Round[], name: string): number {
  return median(rounds.map((round) => figureIn(round, name)));
}

/** Dividing within each round cancels the noise that its turns shared. */
export function medianRatio(rounds: Round[], name: string, baseline: string): number {
  return median(rounds.map((round) => figureIn(round, name) / figureIn(round, baseline)));
}
