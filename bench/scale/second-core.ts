import { atLeast, type CheckedRow } from "../harness/checks.ts";
import type { Core } from "../harness/machine.ts";
import { makeTempDirectory } from "../harness/resources.ts";
import { type Contender, medianRatio } from "../harness/rounds.ts";
import { startTechnocore } from "../harness/servers.ts";
import { advancingLoad } from "../load/wrk.ts";
import { LOBBY } from "../traffic/names.ts";
import { inTurn } from "../traffic/sequences.ts";
import { Writes } from "../traffic/writes.ts";

async function signedLoad(core: Core): Promise<Contender> {
  const { url } = await startTechnocore({ root: makeTempDirectory(), core });
  const writes = new Writes();
  return advancingLoad(
    url,
    inTurn([LOBBY], (room) => writes.saySigned(room)),
  );
}

/** The second core is the one that also runs wrk, so it cannot double the rate. */
export const SECOND_CORE_ROW: CheckedRow = {
  id: "second-core",
  work: "signed writes with a second core, which wrk shares",
  checks: [
    atLeast("two", 6700, "a second"),
    atLeast("two", 1.3, "times one core", (rounds) => medianRatio(rounds, "two", "one")),
  ],
  setUp: async () => ({ one: await signedLoad("server"), two: await signedLoad("both") }),
};
