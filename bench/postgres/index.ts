import { atLeast, atMost, type CheckedRow, checkedCells, figure } from "../harness/checks.ts";
import { hasFigure, medianOf, medianRatio, type Round } from "../harness/rounds.ts";
import type { Cells, Group, Row } from "../harness/row.ts";
import { roomNames } from "../traffic/names.ts";
import { postgresPrograms } from "./cluster.ts";
import { DISTANT_ROWS } from "./distant.ts";
import { engineRates } from "./rates.ts";
import { crossNodeWake } from "./wake.ts";

const ENGINES = ["SQLite", "one node", "two nodes", "four nodes"];
const shareOfSqlite = (rounds: Round[], name: string) => medianRatio(rounds, name, "SQLite");

/** Only some of the rows have a target. */
type PostgresRow = Row | CheckedRow;

const ROWS: PostgresRow[] = [
  {
    id: "pg-write-one-room",
    work: "synced write, one room",
    checks: [atLeast("one node", 0.5, "of SQLite", shareOfSqlite)],
    setUp: engineRates(roomNames(1), 20, (room, writes) => writes.say(room)),
  },
  {
    id: "pg-write-signed",
    work: "signed write from 2,000 keys",
    setUp: engineRates(roomNames(1), 20, (room, writes) => writes.saySigned(room)),
  },
  {
    id: "pg-read-text",
    work: "read 50 messages, text",
    setUp: engineRates(roomNames(300), 50, (room) => `/r/${room}`),
  },
  ...DISTANT_ROWS,
  {
    id: "pg-wake",
    work: "from sending a write to one node until a waiter on another has it, p99",
    checks: [atMost("p99", 20, "ms")],
    setUp: crossNodeWake,
  },
];

function rateCells(rounds: Round[]): Cells {
  const measured = ENGINES.filter((name) => hasFigure(rounds, name));
  return Object.fromEntries([
    ...measured.map((name) => [`${name} per second`, figure(medianOf(rounds, name))]),
    ...(measured.includes("SQLite")
      ? [["measured", `${figure(shareOfSqlite(rounds, "one node"))} of SQLite`]]
      : []),
  ]);
}

const isInstalled = postgresPrograms() !== undefined;

/** The PostgreSQL engine compared with the SQLite one. */
export const postgres: Group<PostgresRow> = {
  name: "postgres",
  rows: ROWS,
  isOptional: !isInstalled,
  headings: ["work", ...ENGINES.map((name) => `${name} per second`), "measured", "target", "met"],
  cells: (row, rounds) => ({
    ...rateCells(rounds),
    ...("checks" in row && checkedCells(row, rounds)),
  }),
  remark: () =>
    "PostgreSQL has its default settings and shares the load's core. Two nodes share the server's core, with " +
    "64 connections each, so their column shows what taking turns costs, not what a second machine adds. " +
    "The nodes of the distant database share both cores with it, its proxy and the load.",
};

if (!isInstalled) console.error("The group postgres is skipped: PostgreSQL is not installed.");
