import { once } from "node:events";
import { loadavg } from "node:os";
import { fileURLToPath } from "node:url";
import { CLI, launch } from "./programs.ts";
import { temporaryDirectory } from "./server.ts";

const PROBE = fileURLToPath(new URL("probe.cjs", import.meta.url));

/** The header by which a test plays many clients from one address. */
export const from = (client) => ({
  "x-forwarded-for": `10.${client >> 16}.${(client >> 8) & 255}.${client & 255}`,
});

/** `technocore serve` in a process of its own, whose memory is therefore the server's alone. */
export async function serveProbed(variables = {}) {
  const root = temporaryDirectory();
  const args = ["--expose-gc", "--require", PROBE, CLI, "serve", "--port", "0", "--root", root];
  const env = { CHAT_PROFILE: "public", CHAT_CLIENT_IP_HEADER: "x-forwarded-for", ...variables };
  const { child, output, printed } = launch(process.execPath, args, {
    env,
    stdio: ["pipe", "pipe", "pipe", "ipc"],
  });
  const [url] = await printed(/http:\/\/\S+/);
  const ask = async (message) => {
    child.send(message);
    return (await once(child, "message"))[0];
  };
  return {
    url,
    /** Memory, open files, handles and CPU time. With `collect`, after a garbage collection. */
    weigh: (collect = false) => ask({ collect }),
    stepClock: (seconds) => ask({ stepMs: seconds * 1000 }),
    logged: (pattern) => printed(pattern, "stderr"),
    /** The lines of the log at level error or above, and anything that is not a log line. */
    complaints: () => output.stderr.split("\n").filter((line) => line && !/^\{"level":[1-4]0,/.test(line)),
  };
}

export const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(share * values.length))];

/** Prints measurements, with the load that they were taken under. */
export function report(name, figures) {
  const rounded = (_, value) => (typeof value === "number" ? Number(value.toFixed(1)) : value);
  console.log(`${name}: ${JSON.stringify({ ...figures, machineLoad: loadavg()[0] }, rounded)}`);
}
