import { existsSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join, relative, resolve } from "node:path";
import { pino } from "pino";
import { filesOf } from "../../hosts/own-server.ts";
import { currentProject, readConfig } from "../../hosts/project.ts";
import { formatSize } from "../../protocol/units.ts";
import { Refusal } from "../../rules/refusals.ts";
import { openStore } from "../../server/open-store.ts";
import { settingsFromEnvironment } from "../../server/settings/environment.ts";
import { resolveSettings, type Settings } from "../../server/settings/settings.ts";
import { type Archive, copyStore } from "../../store/archive.ts";
import { openPostgresArchive } from "../../store/postgres/archive.ts";
import { causeOf } from "../../store/postgres/database.ts";
import { checkPythonDirectory, Importer } from "../../store/python/importer.ts";
import type { Skip } from "../../store/python/layout.ts";
import { openSqliteArchive } from "../../store/sqlite/archive.ts";
import * as files from "../../store/sqlite/backup.ts";
import { DATABASE_FILE } from "../../store/sqlite/data-directory.ts";
import { StartupError } from "../../store/startup-error.ts";
import type { Actions } from "../commands.ts";
import type { Flags } from "../flags.ts";
import { print, printDetails, printNotice } from "../output.ts";
import { clearProgress, showProgress } from "../progress.ts";

// The commands that work on the data itself, rather than through a server.

/** Failures are also thrown, so logging them would report them twice. */
const SILENT = pino({ level: "silent" });

const settingsOf = ({ root }: Flags<"root">): Settings =>
  resolveSettings(settingsFromEnvironment(process.env, { root }).settings);

/** In a project that has its own server, the default is that server's store, as it is for `admin`. */
function sqliteRoot(flags: Flags<"root">): string {
  const { root, databaseUrl } = settingsOf(flags);
  if (databaseUrl)
    throw new Error(
      "CHAT_DATABASE_URL is set, and that store is backed up and restored with pg_dump. Unset it to use a data directory.",
    );
  const project = (flags.root ?? process.env.CHAT_ROOT?.trim()) ? undefined : currentProject();
  if (!project || readConfig(project)?.url) return root;
  // The folder may also have a ./data, so say which store is meant.
  printNotice(`This is the store of the project's own server. For another, give --root.`);
  return filesOf(project).data;
}

const AFTER_RESTORE = [
  "All that came after the backup is undone. Readers will be told, and new revisions are higher than any before.",
  "- Revoke, ban, freeze, redact and delete again whatever you had since. The old store's audit log lists it.",
  "- Tokens issued since no longer work.",
  "- Signed writes made since can be replayed, until their signer next writes to the same room or note.",
];

/** Whether `path`, which need not exist yet, is `folder` or below it once links are followed. */
function isWithin(folder: string, path: string): boolean {
  if (!existsSync(path)) return dirname(path) !== path && isWithin(folder, dirname(path));
  const steps = relative(realpathSync(folder), realpathSync(path));
  return !/^\.\.($|[\\/])/.test(steps) && !isAbsolute(steps);
}

export const actions: Actions<"data"> = {
  async backup(flags, { file }) {
    const bytes = await files.backUp(sqliteRoot(flags), file, showProgress).finally(clearProgress);
    await print(flags, { file, bytes }, `backed up ${formatSize(bytes)} to ${file}`);
  },

  async restore(flags, { file }) {
    const root = resolve(sqliteRoot(flags));
    await files.restore(file, root, showProgress).finally(clearProgress);
    await print(flags, { root }, `restored ${file} to ${root}`);
    for (const line of AFTER_RESTORE) printNotice(line);
  },

  async import(flags, { directory: source }) {
    const settings = settingsOf(flags);
    checkPythonDirectory(source);
    if (!settings.databaseUrl && isWithin(source, resolve(settings.root))) {
      throw new Error(
        "the data directory lies in the one to import, which must not change. Name another with CHAT_ROOT or --root.",
      );
    }

    let skipped = 0;
    const skip: Skip = (path, reason, outcome = "skipped") => {
      if (outcome === "skipped") skipped++;
      clearProgress();
      printNotice(`${outcome} ${path}: ${reason}`);
    };

    // What is imported joins a team's feed at the next start, in the order of its times.
    const store = await openStore({ ...settings, profile: "public" }, { clock: Date.now, logger: SILENT });
    try {
      const summary = await new Importer(store, source, skip, showProgress).run().finally(clearProgress);
      const { rooms, records, notes, alreadyThere } = summary;
      const rest = `${alreadyThere} records and notes were there already; ${skipped} skipped`;
      const done = `imported ${records} records in ${rooms} rooms, and ${notes} notes (${rest})`;
      await print(flags, { ...summary, skipped }, done);
      await printDetails(
        flags,
        "To keep the Python server's budgets and expiry, start with: technocore serve --profile public",
      );
    } catch (error) {
      const cause =
        error instanceof Refusal
          ? ((error.data.facts as { cause?: string } | undefined)?.cause ?? error.data.code)
          : (error as Error).message;
      throw new Error(
        `the import stopped (${cause}). What it had stored is sound: check the disk and the source, and run it again.`,
      );
    } finally {
      await store.close();
    }
  },

  async migrate(flags, { engine }) {
    const { root, databaseUrl } = settingsOf(flags);
    if (engine !== "postgres" && engine !== "sqlite")
      throw new Error("name the engine to move to: postgres or sqlite.");
    if (!databaseUrl)
      throw new Error(
        "set CHAT_DATABASE_URL to the PostgreSQL database, and CHAT_ROOT to the data directory.",
      );
    if (engine === "postgres" && !existsSync(join(root, DATABASE_FILE))) {
      throw new Error(
        `there is no store in ${resolve(root)}. Name the data directory with CHAT_ROOT or --root.`,
      );
    }

    const postgres = await openPostgresArchive(databaseUrl, SILENT);
    let sqlite: Archive | undefined;
    try {
      sqlite = openSqliteArchive(root);
      const [source, target] = engine === "postgres" ? [sqlite, postgres] : [postgres, sqlite];
      const rows = await copyStore(source, target, showProgress).finally(clearProgress);
      const done = `copied ${rows} rows to ${target.name}; ${source.name} is unchanged: do not serve from it again`;
      await print(flags, { rows }, done);
    } catch (error) {
      if (error instanceof StartupError) throw error;
      throw new Error(
        `the migration stopped (${causeOf(error)}). The source is unchanged: check the target's space and connection, and run it again.`,
      );
    } finally {
      await Promise.all([sqlite?.close(), postgres.close()]);
    }
  },
};
