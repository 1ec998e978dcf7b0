import { existsSync, readdirSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { onTestFailed, vi } from "vitest";
import { fetchAfresh } from "../bridges/support.ts";
import { launch, PROJECT } from "../support/programs.ts";
import { temporaryDirectory } from "../support/server.ts";

const ROOT = join(PROJECT, ".peers/usr");

/**
 * Runs the programs that scripts/install-peers.sh has unpacked, with their own loader and libraries, an empty
 * home and none of this shell's variables. If `program` is not among them, the test skips.
 */
export function requirePeer(context, name, program) {
  context.skip(
    !existsSync(join(ROOT, "bin", program)),
    `${name} is not installed. Run scripts/install-peers.sh`,
  );
  if (Object.keys(networkInterfaces()).some((device) => device !== "lo"))
    throw new Error(`${name} may have only loopback. Run: npm run test:peers`);
  const libraries = join(
    ROOT,
    "lib",
    readdirSync(join(ROOT, "lib")).find((each) => each.includes("-linux-")),
  );
  const loader = join(
    libraries,
    readdirSync(libraries).find((each) => each.startsWith("ld-")),
  );
  const home = temporaryDirectory();
  const start = (file, args, input = "") =>
    launch(loader, ["--library-path", libraries, join(ROOT, "bin", file), ...args], {
      cwd: home,
      env: { PATH: "", HOME: home, PYTHONHOME: ROOT },
      input,
    });
  return { home, start };
}

/** Waits until a peer answers at `url`. If the test fails, the end of the peer's log is shown. */
export async function answering({ child, output }, url) {
  onTestFailed(() => console.error(output.stderr.slice(-4000)));
  const isUp = async () => {
    if (child.exitCode !== null) throw new Error(`the peer exited with ${child.exitCode}`);
    return fetchAfresh(url).then(Boolean, () => false);
  };
  await vi.waitUntil(isUp, { timeout: 120_000, interval: 200 });
}
