import { join } from "node:path";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { openStore as open } from "../../src/server/open-store.ts";
import { resolveSettings } from "../../src/server/settings/settings.ts";
import { Database } from "../../src/sqlite/database.ts";
import { sql } from "./postgres.ts";
import { databaseFor, manualClock, temporaryDirectory } from "./server.ts";

/** A store with no server around it, on this run's engine. It is closed when the test ends. */
export async function openStore(given = {}, root = temporaryDirectory()) {
  const clock = manualClock();
  const databaseUrl = await databaseFor(root);
  const settings = resolveSettings({
    profile: "public",
    rateRoomsPerDay: 1e9,
    dupeFilterSeconds: 0,
    ...given,
    root,
    databaseUrl,
  });
  const store = await open(settings, { clock, logger: pino({ level: "silent" }) });
  onTestFinished(() => store.close());
  return {
    store,
    clock,
    root,
    say: (room, text, from = "a") => store.write({ kind: "say", room, text, from, client: "c" }),
    /** Changes the database behind the store's back. */
    alter: ({ sqlite, postgres }) =>
      databaseUrl
        ? sql(databaseUrl, postgres)
        : new Database(join(root, "technocore.db")).exec(sqlite).close(),
  };
}

export async function exported(store, room) {
  const { chunks } = await store.scanRoom(room);
  const lines = [];
  for await (const chunk of chunks({ first: 1, last: Infinity }, "oldest-first"))
    lines.push(...chunk.lines.split("\n"));
  return lines;
}
