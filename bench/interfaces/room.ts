import { makeTempDirectory } from "../harness/resources.ts";
import type { RowOptions } from "../harness/row.ts";
import { startTechnocore } from "../harness/servers.ts";
import { sendAll } from "../load/send.ts";
import { LOBBY } from "../traffic/names.ts";
import { Writes } from "../traffic/writes.ts";

/**
 * Starts a server that holds {@link LOBBY}.
 * @param fill By default, the 50 messages that a read returns.
 */
export async function serveRoom(
  { profileDir }: RowOptions,
  fill = (writes: Writes): string[] => writes.history([LOBBY], 50),
): Promise<{ url: string; writes: Writes }> {
  const { url } = await startTechnocore({ root: makeTempDirectory(), profileDir });
  const writes = new Writes();
  await sendAll(url, fill(writes));
  return { url, writes };
}

/**
 * A plain `fetch`, to compare the other ways of calling the server with.
 * @returns The JSON that it answers with.
 */
export async function bareFetch(url: string): Promise<unknown> {
  const reply = await fetch(url);
  if (!reply.ok) throw new Error(`status ${reply.status}: ${await reply.text()}`);
  return reply.json();
}
