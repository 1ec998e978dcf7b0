import type { WaitOptions } from "../client/internal.ts";
import type { Call } from "./agent.ts";

/** Hosts end a call after 60 seconds, unless they hear of progress. */
export const LONGEST_SILENT_WAIT_SECONDS = 50;
const LONGEST_WAIT_SECONDS = 3600;
const PROGRESS_INTERVAL_MS = 10_000;

/** The agent reads each failure and decides for itself. */
const giveUp = (error: unknown): never => {
  throw error;
};

/**
 * Runs one of the client's waits, which go on over many requests, for as long as the host allows.
 * @returns what it found, and a line for an empty result if that was less time than was asked for.
 */
export async function waiting<Found>(
  { signal, reportProgress }: Call,
  asked: number | undefined = 0,
  wait: (options: WaitOptions) => Promise<Found>,
): Promise<{ found: Found; shortened: string | false }> {
  const waitSeconds = Math.min(asked, reportProgress ? LONGEST_WAIT_SECONDS : LONGEST_SILENT_WAIT_SECONDS);
  let reporting: NodeJS.Timeout | undefined;
  if (reportProgress && waitSeconds > 0) {
    let reports = 0;
    const report = (): void => reportProgress((reports++ * PROGRESS_INTERVAL_MS) / 1000, waitSeconds);
    reporting = setInterval(report, PROGRESS_INTERVAL_MS);
    report();
  }
  const found = await wait({ waitSeconds, signal, onError: giveUp }).finally(() => clearInterval(reporting));
  return { found, shortened: waitSeconds < asked && `# one call waits ${waitSeconds}s at most` };
}
