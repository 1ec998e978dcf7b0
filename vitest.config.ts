import { defineConfig } from "vitest/config";
import { postgresPrograms } from "./test/support/postgres.ts";

/** Files that take many seconds each. The quick run leaves them out, but keeps others from every folder. */
const SLOW_FILES = [
  "bridges/{activitypub-inbound,activitypub-outbound,bounds,team-server}",
  "cli/{lease,serve,setup,team,terminal}",
  "client/{bad-network,did-records,leases}",
  "cluster/{budgets,crash-run,failures,freshness,migrate,starting,team}",
  "docs/a2a-card",
  "examples/programs",
  "hosts/{delivery,exec,names}",
  "mcp/{real-hosts,stdio}",
  "operations/{backup,redaction}",
  "proof/{crashes,disk-faults,fuzz-requests,interrupted-jobs,limits,overload,soak}",
  "server/{budgets,import,profiles,restore,ring,slow-upload,streams}",
  "store/{grace,large-rooms,team}",
  "upgrade/{bridges,profiles}",
  "web/{accessibility,connection,firefox,foreign-origin,identity,log,long-search,notes,outbox,phone,place}",
  "web/{private-server,rooms,signatures,standing}",
  "web/team/*",
];

/**
 * The same suites run on each engine, and the protocol also through a balancer over three servers.
 * `slow` is the part of `files` that the quick run leaves out.
 *
 * Without `isolate`, a worker loads the server once for all of its files, which nearly halves their
 * time. The tests in those folders must therefore restore what they replace, and cannot use `vi.mock`.
 */
const PROJECTS = [
  { name: "sqlite", files: ["**/*"], slow: SLOW_FILES, isolate: true },
  {
    name: "postgres",
    files: ["{protocol,server,store}/*"],
    slow: ["{protocol,server}/*", "store/{grace,large-rooms,model,team}"],
    isolate: false,
  },
  { name: "three nodes", files: ["protocol/*"], slow: ["protocol/*"], isolate: false },
];

/** These need other projects' servers, so only `npm run test:peers` runs them. */
const PEER_FILES = ["peers/*"];
/** `npm run test:hosts` installs what these need, and runs them with its own configuration. */
const REAL_HOSTS = "real-hosts/*";

const globs = (patterns) => patterns.map((pattern) => `test/${pattern}.test.ts`);

// `--mode quick` is `npm test`, and `--mode slow` is what that leaves out. With no mode, both run.
export default defineConfig(({ mode }) => ({
  test: {
    maxWorkers: 2,
    globalSetup: "test/support/global-setup.ts",
    projects: PROJECTS.filter(
      ({ name }) => name === "sqlite" || (mode !== "peers" && postgresPrograms()),
    ).map(({ name, files, slow, isolate }) => ({
      test: {
        name,
        include: globs({ slow, peers: PEER_FILES }[mode] ?? files),
        exclude: globs([REAL_HOSTS, ...({ quick: [...slow, ...PEER_FILES], peers: [] }[mode] ?? PEER_FILES)]),
        isolate,
        provide: { engine: name },
        testTimeout: mode === "peers" ? 300_000 : 60_000,
        hookTimeout: 60_000,
      },
    })),
  },
}));
