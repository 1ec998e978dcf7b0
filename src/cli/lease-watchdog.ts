import { createInterface } from "node:readline";
import { ProcessTree } from "./process-tree.ts";

// `technocore lease` runs this program as a detached process. If `technocore lease` is killed or
// suspended, this program ends the leased command before the lease expires.

/** One JSON line of stdin. Each replaces the one before. */
export interface Orders {
  marker: string;
  pid: number | undefined;
  /** In milliseconds of `process.hrtime`, which all processes share. */
  killAt: number;
  graceMs: number;
}

/** A long wait is made in steps, because `setTimeout` overflows at 25 days. */
const MAX_TIMER_MS = 86_400_000;

const msUntil = (time: number): number => time - Number(process.hrtime.bigint()) / 1e6;
let orders: Orders | undefined;
let timer: NodeJS.Timeout | undefined;

function endCommand({ marker, pid }: Orders, graceMs: number): void {
  // The command is ended only once, because its process ids may be reused later.
  orders = undefined;
  void new ProcessTree(marker, pid).end(graceMs);
}

function killWhenDue(): void {
  if (!orders) return;
  const leftMs = msUntil(orders.killAt);
  if (leftMs > 0) timer = setTimeout(killWhenDue, Math.min(leftMs, MAX_TIMER_MS));
  else endCommand(orders, 0);
}

// A shutdown signals every process, and this one must outlive the command.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
process.stdout.on("error", () => {}).write("ready\n");

for await (const line of createInterface({ input: process.stdin })) {
  orders = JSON.parse(line);
  // Lines that arrived together are all read before the deadline is checked.
  clearTimeout(timer);
  timer = setTimeout(killWhenDue);
}
// Stdin ends when `technocore lease` dies.
clearTimeout(timer);
if (orders) endCommand(orders, Math.min(orders.graceMs, msUntil(orders.killAt)));
