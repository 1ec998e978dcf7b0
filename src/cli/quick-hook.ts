import { parseArgs } from "node:util";
import { isHost } from "../hosts/formats.ts";
import { runHook } from "../hosts/hook.ts";

const FLAGS = { nick: { type: "string" }, url: { type: "string" }, wait: { type: "boolean" } } as const;

/** Runs `technocore hook`, or returns `undefined` if the arguments are not right for it. */
export function quickHook(args: string[]): Promise<void> | undefined {
  try {
    // Setup passes no flags, and even this parser takes a millisecond or two to load.
    const { values = {}, positionals = args } =
      args.length > 1 ? parseArgs({ args, options: FLAGS, allowPositionals: true }) : {};
    const [host = ""] = positionals;
    if (positionals.length !== 1 || !isHost(host)) return undefined;
    // The output is already written, and closing each connection in good order would only take time.
    return runHook({ ...values, host }).then(() => process.exit());
  } catch {
    return undefined;
  }
}
