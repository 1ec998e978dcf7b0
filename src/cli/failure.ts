import { errorCode, isTransient, type PollOptions, RefusedError } from "../client/internal.ts";
import { printNotice } from "./output.ts";

const PRIVATE_NAME = /(?<![\w-])(?:(?:mb|d|e)-)*p-[^\s'/]*[^\s'/.,:;)]/gi;
const MAX_HELP_CHARS = 400;

export function report(problem: unknown, cause?: unknown): void {
  printNotice(`technocore: ${describe(problem)}${cause === undefined ? "" : `: ${describe(cause)}`}`);
}

/** Keeps polling while the server restarts, and reports an error only if it differs from the last. */
export function keepTrying(): PollOptions {
  let last: string | undefined;
  return {
    onError(error): void {
      if (!isTransient(error)) throw error;
      if (describe(error) !== last) report(`${describe(error)} Still trying.`);
      last = describe(error);
    },
  };
}

export function describe(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const message = error.message.replace(/^error: /, "").replaceAll("\n", " ");
  if (errorCode(error) === "commander.excessArguments")
    return `${message} Put quotes around a text that has spaces.`;
  if (!(error instanceof RefusedError)) return message;
  // The server's own advice is to send a header or a path, which a CLI user cannot do.
  if (error.code === "token-needed")
    return `${message}: this server is private. Name it in TECHNOCORE_URL, and set TECHNOCORE_TOKEN to a token from its operator.`;
  // Line 1 gives the cause, and line 2 of a 429 the time to wait. Private names are hidden, as stderr is often logged.
  const help = error.help
    .replace(/^\d{3} /, "")
    .split("\n", error.status === 429 ? 2 : 1)
    .join(" ");
  return `${message}: ${help.slice(0, MAX_HELP_CHARS).replace(PRIVATE_NAME, "<private>")}`;
}
