import { execFile, execFileSync, spawnSync } from "node:child_process";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { freePort } from "../harness/ports.ts";

const DEBIAN = "/usr/lib/postgresql";
const CRASH = ["stop", "-w", "-D", "data", "-m", "immediate"];
export const PASSWORD = "throwaway-password";

export interface Cluster {
  /** Without a database name. */
  url: string;
  /** Starts it again after a crash. */
  start(): Promise<unknown>;
  /** Kills it as a crash would, with no checkpoint. */
  crash(): Promise<unknown>;
  remove(): Promise<void>;
}

/** Where `initdb` and `pg_ctl` are. Debian keeps them off the path. */
export function postgresPrograms(): string | undefined {
  const debian = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : [];
  const found = [...debian.reverse(), ...(process.env.PATH ?? "").split(delimiter)].find((path) =>
    existsSync(join(path, "initdb")),
  );
  if (!found && process.env.CI) throw new Error("PostgreSQL is not installed");
  return found;
}

/** A throwaway cluster on loopback. The tests use it too. The caller removes it. */
export async function startCluster(): Promise<Cluster> {
  const programs = postgresPrograms();
  if (!programs) throw new Error("PostgreSQL is not installed; on Debian, run: apt install postgresql");
  const directory = mkdtempSync(join(tmpdir(), "technocore-pg-"));
  // PostgreSQL refuses to run as root.
  const idOf = (flag: string) => Number(execFileSync("id", [flag, "nobody"]));
  const user = process.getuid?.() === 0 ? { uid: idOf("-u"), gid: idOf("-g") } : undefined;
  if (user) chownSync(directory, user.uid, user.gid);
  const run = (program: string, ...args: string[]) =>
    promisify(execFile)(join(programs, program), args, { ...user, cwd: directory });
  writeFileSync(join(directory, "password"), PASSWORD);
  const login = ["-U", "chat", "-A", "password", "--pwfile=password"];
  await run("initdb", "-D", "data", ...login, "-E", "UTF8", "--no-locale", "--no-sync");

  const port = await freePort();
  const options = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=300`;
  const start = () => run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options);
  const crash = () => run("pg_ctl", ...CRASH);
  const removeFiles = () => rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  // `pg_ctl` detaches the server, which would outlive an interrupted run.
  const abandon = () => {
    spawnSync(join(programs, "pg_ctl"), CRASH, { ...user, cwd: directory });
    removeFiles();
  };
  process.once("exit", abandon);
  await start();
  return {
    url: `postgres://chat:${PASSWORD}@127.0.0.1:${port}`,
    start,
    crash,
    async remove() {
      process.off("exit", abandon);
      await crash().catch(() => {});
      removeFiles();
    },
  };
}
