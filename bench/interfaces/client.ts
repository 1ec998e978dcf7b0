import { closeSync, fsyncSync, openSync, renameSync, writeSync } from "node:fs";
import { join } from "node:path";
import { loadClient } from "../harness/checkout.ts";
import { atMost, type CheckedRow, timesAtMost } from "../harness/checks.ts";
import { makeTempDirectory } from "../harness/resources.ts";
import type { Contenders } from "../harness/rounds.ts";
import type { RowOptions } from "../harness/row.ts";
import { timedOperation } from "../load/timing.ts";
import { LOBBY } from "../traffic/names.ts";
import { bareFetch, serveRoom } from "./room.ts";

const BACKLOG = 50_000;
const UNPACED = { minReadIntervalMs: 0, minWriteIntervalMs: 0 };
const SHORT_REPLY = "?ack=1&format=json";

async function setUpRead(options: RowOptions): Promise<Contenders> {
  const { TechnocoreClient } = await loadClient();
  const { url } = await serveRoom(options);
  const { rooms } = new TechnocoreClient({ baseUrl: url, ...UNPACED });
  return {
    ours: timedOperation(() => rooms.read(LOBBY)),
    floor: timedOperation(() => bareFetch(`${url}/r/${LOBBY}?format=json`)),
  };
}

async function setUpCatchUp(options: RowOptions): Promise<Contenders> {
  const { TechnocoreClient } = await loadClient();
  // Unsigned, because a ring cannot hold this many signed messages.
  const { url } = await serveRoom(options, (writes) => writes.unsignedHistory(LOBBY, BACKLOG));
  async function catchUp() {
    const { rooms } = new TechnocoreClient({ baseUrl: url });
    let count = 0;
    for await (const _ of rooms.history(LOBBY, { since: 0 })) count++;
    if (count !== BACKLOG) throw new Error(`caught up on ${count} messages`);
  }
  return { ours: timedOperation(catchUp) };
}

function sync(path: string, content?: string): void {
  const file = openSync(path, content ? "w" : "r");
  if (content) writeSync(file, content);
  fsyncSync(file);
  closeSync(file);
}

/** The least work that replaces a nonce file so that no crash can tear it or bring the old one back. */
function saveNonce(directory: string): void {
  const draft = join(directory, "draft");
  sync(draft, `{"${LOBBY}":${Date.now()}}\n`);
  renameSync(draft, join(directory, "bare-nonces.json"));
  sync(directory);
}

async function setUpSigned(options: RowOptions): Promise<Contenders> {
  const { generateKeyFile, loadIdentity, TechnocoreClient } = await loadClient();
  const { url, writes } = await serveRoom(options);
  const directory = makeTempDirectory();
  const files = { keyFile: join(directory, "agent.key"), nonceFile: join(directory, "nonces.json") };
  generateKeyFile(files.keyFile);
  const { rooms } = new TechnocoreClient({ baseUrl: url, identity: loadIdentity(files), ...UNPACED });
  return {
    ours: timedOperation(() => rooms.post(LOBBY, writes.text())),
    floor: timedOperation(() => {
      saveNonce(directory);
      return bareFetch(url + writes.saySigned(LOBBY) + SHORT_REPLY);
    }),
  };
}

export const CLIENT_ROWS: CheckedRow[] = [
  {
    id: "client-read",
    work: "client, a read with pacing off, against a bare `fetch`",
    checks: [timesAtMost("ours", "floor", 1.25)],
    setUp: setUpRead,
  },
  {
    id: "client-catch-up",
    work: "client, catching up on 50,000 messages",
    checks: [atMost("ours", 1000, "ms")],
    setUp: setUpCatchUp,
  },
  {
    id: "client-signed",
    work: "client, a signed write, against its signature, nonce sync and request",
    checks: [timesAtMost("ours", "floor", 2)],
    setUp: setUpSigned,
  },
];
