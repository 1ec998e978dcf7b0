import { setImmediate as yieldToSignals } from "node:timers/promises";
import type { Command } from "../../src/rules/commands.ts";
import type { Limits } from "../../src/rules/limits.ts";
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

/** Commits a batch of commands, a second after the last. */
export type CommitBatch = (commands: Command[]) => Promise<Commit>;

/**
 * Writes a store through the server's own rules and writer, without HTTP.
 * @param root An empty directory.
 */
export async function writeStore(
  root: string,
  limits: Limits,
  fill: (commit: CommitBatch) => Promise<void>,
  firstWriteAt: number = FIRST_WRITE_AT,
): Promise<void> {
  const directory = openDataDirectory(root);
  const writer = new Writer({ path: directory.db.path, file: directory.file, limits });
  let now = firstWriteAt;
  try {
    await fill(async (commands) => {
      now += MS_BETWEEN_BATCHES;
      const report = writer.run({ kind: "batch", now, awakeSince: 0, commands });
      const failure = report.failure ?? report.outcomes?.find((outcome) => "refusal" in outcome);
      if (failure || !report.commit)
        throw new Error(`the store refused a generated write: ${JSON.stringify(failure)}`);
      await yieldToSignals();
      return report.commit;
    });
  } finally {
    writer.close();
    directory.release();
  }
}

export async function commitAll(commit: CommitBatch, commands: Iterable<Command>): Promise<void> {
  const batch: Command[] = [];
  for (const command of commands) if (batch.push(command) === BATCH_SIZE) await commit(batch.splice(0));
  if (batch.length > 0) await commit(batch);
}

export function generateStore(root: string, shape: Shape): Promise<void> {
  const limits = resolveSettings({
    profile: "public",
    maxRooms: Number(ROOM_CAP.CHAT_MAX_ROOMS),
    rateRoomsPerDay: 1e9,
    dupeFilterSeconds: 0,
  });
  const contents = new Contents(shape);
  return writeStore(root, limits, async (commit) => {
    await commitAll(commit, contents.bulk());
    for (const name of shape.fullRooms) {
      for (let free = limits.maxRoomBytes; free >= MAX_RECORD_BYTES; ) {
        const { rooms } = await commit([...contents.messages(name, Math.floor(free / MAX_RECORD_BYTES))]);
        const room = rooms.find((change) => change.name === name)?.room;
        if (!room) throw new Error(`the store did not report the room ${name}`);
        free = limits.maxRoomBytes - room.bytes;
      }
    }
  });
}
