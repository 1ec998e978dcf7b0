import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { pinned } from "../harness/machine.ts";
import { freePort } from "../harness/ports.ts";
import { track } from "../harness/resources.ts";
import { HEALTH_PATH } from "../load/connection.ts";
import { sendAll } from "../load/send.ts";

const START_ATTEMPTS = 200;
const RETRY_MS = 50;

/**
 * Runs a server that cannot pick its own port, on the server core. It gets none of the caller's
 * variables, which could configure it.
 * @param commandFor Given the `host:port` to listen on.
 * @returns Its URL, once it answers.
 */
export async function startListening(commandFor: (address: string) => string[]): Promise<string> {
  const address = `127.0.0.1:${await freePort()}`;
  const command = commandFor(address);
  const env = { PATH: process.env.PATH };
  const child = track(
    spawn("taskset", pinned("server", command), { env, stdio: ["ignore", "ignore", "pipe"] }),
  );
  // A running peer logs every connection that is cut at the end of a turn, so this is not printed.
  let lastError = "";
  child.stderr.on("data", (chunk: Buffer) => {
    lastError = String(chunk);
  });
  const url = `http://${address}`;
  for (let attempt = 0; attempt < START_ATTEMPTS && child.exitCode === null; attempt++) {
    await sleep(RETRY_MS);
    if (await sendAll(url, [HEALTH_PATH]).catch(() => false)) return url;
  }
  throw new Error(`${command[0]} did not start: ${lastError}`);
}
