import type { Logger } from "pino";
import { CachedStore } from "../store/cached-store.ts";
import type { Inspection } from "../store/inspection.ts";
import type { Store, StoreOptions } from "../store/store.ts";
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

export async function openStore(settings: Settings, hooks: Omit<StoreOptions, "limits">): Promise<Store> {
  const options = { ...hooks, limits: settings };
  const engine = settings.databaseUrl
    ? await (await import("../store/postgres/engine.ts")).PostgresEngine.open(settings.databaseUrl, options)
    : new (await import("../store/sqlite/engine.ts")).SqliteEngine(settings.root, settings);
  return CachedStore.over(engine, options);
}
