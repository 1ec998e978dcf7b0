import type { Contenders, Round } from "./rounds.ts";

export interface RowOptions {
  /** Where the measured server writes its CPU profile, if one is wanted. */
  profileDir?: string;
  /** The size of the large store, in percent. */
  scale: number;
  /** A built checkout of 0.1.0, if one was given. */
  released?: string;
}

/** Starts a row's contenders. Their processes and directories are released when the row is done. */
export type SetUp = (options: RowOptions) => Promise<Contenders>;

/** One piece of work to measure, and one line of a table. */
export interface Row {
  /** What `--only` matches. */
  id: string;
  /** The description in the table's first column. */
  work: string;
  setUp: SetUp;
}

/** The cells of one line of a table, by column heading. */
export type Cells = Record<string, string>;

export interface Result<GroupRow extends Row = Row> {
  row: GroupRow;
  /** Empty if the row failed. */
  rounds: Round[];
}

/** Rows that share a table. */
export interface Group<GroupRow extends Row = Row> {
  /** What `--only` and the markers in the document call it. */
  name: string;
  rows: GroupRow[];
  /** A row's figures, from at least one valid round. */
  cells(row: GroupRow, rounds: Round[]): Cells;
  /** The order of the columns, where rows differ in which they have. */
  headings?: string[];
  /** A note to print under the table. */
  remark?(): string;
  /** Draws the group as SVG. */
  chart?(results: Result<GroupRow>[]): string;
  /** Left out unless `--only` asks for it. */
  isOptional?: boolean;
  /** Set if `--only` left out some of its rows. */
  isPartial?: boolean;
}
