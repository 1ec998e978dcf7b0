import { expect, test } from "vitest";
import { ownCluster, PATIENTLY } from "../cluster/nodes.ts";
import { connect } from "../support/api.ts";
import { dice } from "../support/dice.ts";
import { Ledger, LOAD_ENV, TEAM_LOAD_ENV } from "../support/ledger.ts";
import { postgresPrograms, sql } from "../support/postgres.ts";
import { serveProcess } from "../support/programs.ts";
import { expectCountersTrue } from "../support/recount.ts";
import { temporaryDirectory } from "../support/server.ts";
import { isLong, seed } from "../support/soak.ts";

/** One store serves the first half of these as a team server, and the rest as a public one. */
const ROUNDS = isLong ? 200 : 4;

/** Each gives where its store is, and what is to happen between a kill and the recount. */
const ENGINES = {
  SQLite: async () => ({ databaseUrl: "", afterKill() {} }),

  async PostgreSQL(context) {
    context.skip(!postgresPrograms(), "PostgreSQL is not installed");
    const { databaseUrl, crash, start } = await ownCluster();
    const sessionsLeft = () =>
      sql(databaseUrl, "SELECT FROM pg_stat_activity WHERE application_name = 'technocore'");
    return {
      databaseUrl,
      async afterKill(round) {
        if (round % 3 === 0) await crash().then(start);
        await expect.poll(sessionsLeft, PATIENTLY).toEqual([]);
        // The recount refuses a database on which a server has lately said that it is running.
        await sql(databaseUrl, "TRUNCATE technocore.scratch");
      },
    };
  },
};

test.for(Object.keys(ENGINES))(
  "kill -9 under mixed load loses nothing that was acknowledged, under either profile, on %s",
  {
    timeout: (ROUNDS + 2) * 30_000,
  },
  async (engine, context) => {
    const root = temporaryDirectory();
    const { databaseUrl, afterKill } = await ENGINES[engine](context);
    const random = dice(seed);
    const ledger = new Ledger(random);
    const server = {};
    const api = connect(server);
    async function startAndAudit(variables) {
      const env = { ...variables, CHAT_DATABASE_URL: databaseUrl };
      const started = await serveProcess(["--port", "0", "--root", root, "--yes"], { env });
      server.url = started.url;
      ledger.keepsEverything = variables === TEAM_LOAD_ENV;
      await ledger.audit(api);
      return started;
    }
    for (let round = 0; ; round++) {
      if (round === ROUNDS / 2) {
        // The last kill of the team server is audited before a ring could excuse a loss.
        const { child, finished } = await startAndAudit(TEAM_LOAD_ENV);
        child.kill();
        await finished;
      }
      const { child, finished } = await startAndAudit(round < ROUNDS / 2 ? TEAM_LOAD_ENV : LOAD_ENV);
      if (round === ROUNDS) break;

      // The first upkeep is a second after the start, so some rounds last long enough to meet it.
      const earliest = Date.now() + (round % 2 === 1 ? 700 + random.upTo(500) : 0);
      const killAt = ledger.acknowledged + 1 + random.upTo(120);
      await ledger.run(api, () => {
        if (ledger.acknowledged >= killAt && ledger.team.hasDoneAll && Date.now() >= earliest)
          child.kill("SIGKILL");
        return child.killed;
      });
      const { stderr } = await finished;
      expect([child.signalCode, ledger.acknowledged >= killAt], stderr).toEqual(["SIGKILL", true]);
      await afterKill(round);
      await expectCountersTrue({ root, databaseUrl });
    }
    if (isLong)
      console.log(`crashes on ${engine}: ${ROUNDS} kills, ${ledger.acknowledged} acknowledged writes`);
  },
);
