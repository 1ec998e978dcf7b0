import { setImmediate as yieldToSignals } from "node:timers/promises";
import type { Command } from "../../src/rules/commands.ts";
import { resolveSettings } from "../../src/server/settings/settings.ts";
import type { Commit } from "../../src/store/engine.ts";
import { openDataDirectory } from "../../src/store/sqlite/data-directory.ts";
import { Writer } from "../../src/store/sqlite/writer.ts";
import { Contents } from "./contents.ts";
import { ROOM_CAP, type Shape } from "./shape.ts";

const BATCH_SIZE = 10_000;
const FIRST_WRITE_AT = Date.UTC(2025, 0, 1);
const MS_BETWEEN_BATCHES = 1000;

/** No generated record is larger, so a batch can be sized to fit in what is left of a ring. */
const MAX_RECORD_BYTES = 1000;

/**
 * Writes a store through the server's own rules and writer, without HTTP.
 * @param root An empty directory.
 */
export async function generateStore(root: string, shape: Shape): Promise<void> {
  const limits = resolveSettings({
    profile: "public",
    maxRooms: Number(ROOM_CAP.CHAT_MAX_ROOMS),
    rateRoomsPerDay: 1e9,
    dupeFilterSeconds: 0,
  });
  const directory = openDataDirectory(root);
  const writer = new Writer({ path: directory.db.name, file: directory.file, limits });
  const contents = new Contents(shape);
  let now = FIRST_WRITE_AT;

  async function commit(commands: Command[]): Promise<Commit> {
    now += MS_BETWEEN_BATCHES;
    const report = writer.run({ kind: "batch", now, awakeSince: 0, commands });
    const failure = report.failure ?? report.outcomes?.find((outcome) => "refusal" in outcome);
    if (failure || !report.commit)
      throw new Error(`the store refused a generated write: ${JSON.stringify(failure)}`);
    await yieldToSignals();
    return report.commit;
  }

  try {
    const batch: Command[] = [];
    for (const command of contents.bulk())
      if (batch.push(command) === BATCH_SIZE) await commit(batch.splice(0));
    await commit(batch);

    for (const name of shape.fullRooms) {
      for (let free = limits.maxRoomBytes; free >= MAX_RECORD_BYTES; ) {
        const { rooms } = await commit([...contents.messages(name, Math.floor(free / MAX_RECORD_BYTES))]);
        const room = rooms.find((change) => change.name === name)?.room;
        if (!room) throw new Error(`the store did not report the room ${name}`);
        free = limits.maxRoomBytes - room.bytes;
      }
    }
  } finally {
    writer.close();
    directory.release();
  }
}
