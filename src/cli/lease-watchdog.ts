import { createInterface } from "node:readline";
import { GRACE_MS, timeoutSignal } from "../client/internal.ts";
import { ProcessTree } from "./process-tree.ts";

// `technocore lease` starts this program in a session of its own. It ends the command before the lease
// runs out when `technocore lease` cannot, because it has been killed or stopped.

/** One line of stdin. Each replaces the one before. */
export interface Orders {
  marker: string;
  pid: number | undefined;
  /** In milliseconds of `process.hrtime`, which all processes share. */
  killAt: number;
}

const msUntil = (time: number): number => time - Number(process.hrtime.bigint()) / 1e6;
const endTree = ({ marker, pid }: Orders, graceMs: number): Promise<void> =>
  new ProcessTree(marker, pid).end(graceMs);

// A signal to every process, as at a shutdown, must not remove this one before the command has ended.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
process.stdout.on("error", () => {}).write("ready\n");

let latest: Orders | undefined;
let deadline: ReturnType<typeof timeoutSignal> | undefined;
for await (const line of createInterface({ input: process.stdin })) {
  const orders: Orders = JSON.parse(line);
  latest = orders;
  deadline?.clear();
  deadline = timeoutSignal(msUntil(orders.killAt));
  deadline.signal.addEventListener("abort", () => {
    // Much later, its process ids may be someone else's.
    latest = undefined;
    void endTree(orders, 0);
  });
}
// Stdin ends when `technocore lease` dies.
deadline?.clear();
if (latest) await endTree(latest, Math.min(GRACE_MS, msUntil(latest.killAt)));
