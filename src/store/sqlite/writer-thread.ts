import { parentPort, workerData } from "node:worker_threads";
import { unlessExiting } from "./exit-lock.ts";
import { Writer } from "./writer.ts";

const { setup, exitLock } = workerData;
let writer: Writer | undefined;

function handle(job: string): void {
  if (job === "close") {
    writer?.close();
    parentPort?.close();
    return;
  }
  writer ??= new Writer(setup);
  parentPort?.postMessage(writer.run(JSON.parse(job)));
}

parentPort?.on("message", (job: string) => unlessExiting(exitLock, () => handle(job)));
