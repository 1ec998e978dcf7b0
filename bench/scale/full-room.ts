import { atLeast, atMost, type CheckedRow, worstOf } from "../harness/checks.ts";
import { type Contenders, median } from "../harness/rounds.ts";
import type { RowOptions } from "../harness/row.ts";
import { residentBytes } from "../harness/usage.ts";
import { download } from "../load/download.ts";
import { repeatFor, requestLatency, SHORT_TURN } from "../load/timing.ts";
import { serveStore } from "../stores/copies.ts";
import { ASCII_ROOM, NON_LATIN_ROOM } from "../stores/shape.ts";
import { times } from "../traffic/sequences.ts";

/** None matches any text, so each reads the whole ring. `seq` is in every stored line, as a JSON key. */
export const SEARCHES_WITHOUT_MATCH = [
  { id: "ascii", what: "ASCII, no match", room: ASCII_ROOM, q: "zeppelin" },
  { id: "non-latin", what: "non-Latin, no match", room: NON_LATIN_ROOM, q: "Дирижабль" },
  { id: "json-key", what: "ASCII, for `seq`", room: ASCII_ROOM, q: "seq" },
  { id: "non-latin-json-key", what: "non-Latin, for `seq`", room: NON_LATIN_ROOM, q: "seq" },
].map(({ room, q, ...search }) => ({ ...search, path: `/r/${room}?q=${encodeURIComponent(q)}` }));

/** @returns The bytes of the export. */
export const exportFullRoom = (url: string): Promise<number> => download(`${url}/r/${ASCII_ROOM}/export`);

async function setUpExport(options: RowOptions): Promise<Contenders> {
  const { url } = await serveStore(options);
  async function megabytesPerSecond() {
    const start = performance.now();
    const bytes = await exportFullRoom(url);
    return bytes / 1000 / (performance.now() - start);
  }
  return {
    ours: async (seconds) => ({ value: median(await repeatFor(seconds * SHORT_TURN, megabytesPerSecond)) }),
  };
}

const EXPORTS_AT_ONCE = 50;

/** A server that held these exports in memory would need over 500 MB for them. */
async function setUpManyExports(options: RowOptions): Promise<Contenders> {
  const { url, pid } = await serveStore(options);
  async function ours() {
    await Promise.all(times(EXPORTS_AT_ONCE, () => exportFullRoom(url)));
    return { value: residentBytes(pid).peak / 1e6 };
  }
  return { ours };
}

export const FULL_ROOM_ROWS: CheckedRow[] = [
  ...SEARCHES_WITHOUT_MATCH.map(({ id, what, path }) => ({
    id: `search-${id}`,
    work: `search a full 10 MiB room: ${what}`,
    checks: [atMost("ours", 100, "ms")],
    setUp: async (options: RowOptions) => ({
      ours: requestLatency((await serveStore(options)).url, () => path),
    }),
  })),
  {
    id: "export-rate",
    work: "export a full room",
    checks: [atLeast("ours", 100, "MB/s")],
    setUp: setUpExport,
  },
  {
    id: "export-memory",
    work: `${EXPORTS_AT_ONCE} such exports at once`,
    checks: [atMost("ours", 300, "MB resident", worstOf)],
    setUp: setUpManyExports,
  },
];
