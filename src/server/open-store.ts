import { setImmediate as nextTurn } from "node:timers/promises";
import type { Logger } from "pino";
import type { Inspection } from "../store/inspection.ts";
import { Store } from "../store/store.ts";
import type { StoreOptions } from "../store/types.ts";
import type { Settings } from "./settings/settings.ts";

// Only the driver of the engine that the settings name is loaded.

export async function inspectStore(
  { databaseUrl, root }: Settings,
  logger: Logger,
): Promise<Inspection | undefined> {
  return databaseUrl
    ? (await import("../store/postgres/inspection.ts")).inspectPostgres(databaseUrl, logger)
    : (await import("../store/sqlite/inspection.ts")).inspectSqlite(root);
}

export async function openStore(
  settings: Settings,
  hooks: Pick<StoreOptions, "clock" | "logger"> & Partial<StoreOptions>,
): Promise<Store> {
  const options = { nextSlice: () => nextTurn(), ...hooks, limits: settings };
  const engine = settings.databaseUrl
    ? await (await import("../store/postgres/engine.ts")).PostgresEngine.open(settings.databaseUrl, options)
    : new (await import("../store/sqlite/engine.ts")).SqliteEngine(settings.root, settings);
  return Store.over(engine, options);
}
