import { execFileSync } from "node:child_process";
import { postgresPrograms, startCluster } from "./postgres.ts";

/** The folders whose tests use the shared PostgreSQL cluster even in the "sqlite" project. */
const FOLDERS_WITH_POSTGRES = /\/test\/(cluster|operations|proof|upgrade)\//;

/** Watch mode may run any test later on, so it always needs the cluster. */
function needsPostgres(vitest) {
  const runsOnPostgres = (path) =>
    FOLDERS_WITH_POSTGRES.test(path) ||
    vitest.getModuleSpecifications(path).some(({ project }) => project.name !== "sqlite");
  return vitest.config.watch || vitest.state.getPaths().some(runsOnPostgres);
}

/**
 * The writer thread, the CLI and the page run from dist/, so every run starts with a build.
 * It then starts one PostgreSQL cluster for the whole run, in which each server gets a database.
 */
export default async function setup(project) {
  const build = () => {
    execFileSync(process.execPath, ["scripts/build.mjs"], { cwd: project.config.root, stdio: "inherit" });
  };
  build();
  project.onTestsRerun(build);

  if (!needsPostgres(project.vitest)) return;
  if (!postgresPrograms())
    return console.warn("PostgreSQL is not installed, so the tests that need it are skipped.");
  const cluster = await startCluster();
  project.provide("cluster", cluster.url);
  return cluster.remove;
}
