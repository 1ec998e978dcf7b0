import { parentPort } from "node:worker_threads";
import { type Check, verify } from "./verify.ts";

parentPort?.on("message", (checks: Check[] | "close") => {
  if (checks === "close") parentPort?.close();
  else parentPort?.postMessage(checks.map(verify));
});
