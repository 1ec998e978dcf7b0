import { errorCode, RefusedError } from "../client/internal.ts";
import { printNotice } from "./output.ts";

const PRIVATE_NAME = /(?<![\w-])(?:(?:mb|d|e)-)*p-[^\s'/]*[^\s'/.,:;)]/gi;
const MAX_HELP_CHARS = 400;

/** Whatever went wrong, as one line on stderr. */
export function reportFailure(error: unknown): void {
  printNotice(`technocore: ${describe(error)}`);
}

export function describe(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const message = error.message.replace(/^error: /, "").replaceAll("\n", " ");
  if (errorCode(error) === "commander.excessArguments")
    return `${message} Put quotes around a text that has spaces.`;
  if (!(error instanceof RefusedError)) return message;
  // The server's remedy is a header or a path, and a command takes neither.
  if (error.code === "token-needed")
    return `${message}: this server is private. Name it in TECHNOCORE_URL, and set TECHNOCORE_TOKEN to a token from its operator.`;
  // The first line has the cause, and on a 429 the second has the time to wait. Stderr often ends up in a log.
  const help = error.help
    .replace(/^\d{3} /, "")
    .split("\n", error.status === 429 ? 2 : 1)
    .join(" ");
  return `${message}: ${help.slice(0, MAX_HELP_CHARS).replace(PRIVATE_NAME, "<private>")}`;
}
