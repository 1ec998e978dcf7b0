import { spawn } from "node:child_process";
import { once } from "node:events";
import { describe, expect, it, onTestFinished } from "vitest";
import { largestText, range } from "../support/api.ts";
import { expectOk, expectRefusal, footer, seqsOf } from "../support/expectations.ts";
import { collect, open } from "../support/http.ts";
import { requireProgram } from "../support/programs.ts";
import { startScenario } from "../support/scenario.ts";

const RING = 20_000;
const padded = (number) => String(number).padEnd(200, "x");
const bytesOf = async (api, room) => (await api.get(`/r/${room}/export`)).bytes.length;

describe("a room's ring", () => {
  async function overflowed() {
    const { api, server } = await startScenario({ maxRoomBytes: RING });
    await api.fill("room", 100, padded);
    await server.upkeep();
    const [{ seq: oldest }] = await api.exported("room");
    expect(oldest).toBeGreaterThan(10);
    return { api, server, oldest };
  }

  it("keeps the newest records, between 90% and all of its size", async () => {
    const { api, server } = await overflowed();
    for (const number of range(101, 120)) {
      await api.say("room", padded(number));
      await server.upkeep();
      const bytes = await bytesOf(api, "room");
      expect(bytes).toBeLessThanOrEqual(RING);
      expect(bytes).toBeGreaterThanOrEqual(0.9 * RING);
    }
    const seqs = seqsOf(await api.exported("room"));
    expect(seqs).toEqual(range(seqs[0], 120));
    const { rooms } = await api.rooms();
    expect(rooms.find(({ room }) => room === "room").bytes).toBe(await bytesOf(api, "room"));
  });

  it("tells a reader who fell behind how many records are lost", async () => {
    const { api, oldest } = await overflowed();
    expect(await api.read("room", { since: 3, limit: 2 })).toMatchObject({
      first_seq: oldest,
      last_seq: oldest + 1,
      oldest_seq: oldest,
      head_seq: 100,
      lost: oldest - 4,
      remaining: 99 - oldest,
    });
    expect(footer(await api.get("/r/room?since=3"), "lost")).toMatch(new RegExp(`^# lost: ${oldest - 4}\\b`));
  });

  it("reports no loss to a reader who kept up or has no cursor", async () => {
    const { api, oldest } = await overflowed();
    expect((await api.read("room", { since: oldest - 1 })).lost).toBe(0);
    expect((await api.read("room")).lost).toBe(0);
  });

  it("always keeps the newest record", async () => {
    const { api, server } = await startScenario({ maxRoomBytes: 2048 });
    for (const letter of "ab") expectOk(await api.say("room", letter.repeat(4000)));
    await server.upkeep();
    expect(seqsOf(await api.exported("room"))).toEqual([2]);
  });
});

describe("the byte budget of all rooms", () => {
  it("shrinks the largest room first", async () => {
    const { api, server } = await startScenario({ maxTotalRoomBytes: 30_000 });
    await api.fill("p-small", 10, padded);
    await api.fill("p-large", 150, padded);
    await server.upkeep();
    expect(await api.exported("p-small")).toHaveLength(10);
    expect((await api.exported("p-large")).at(-1).seq).toBe(150);
    expect((await bytesOf(api, "p-small")) + (await bytesOf(api, "p-large"))).toBeLessThanOrEqual(30_000);
  });

  it("refuses new rooms while exceeded, after the room cap, and still serves existing ones", async () => {
    const { api, server } = await startScenario();
    await api.say("p-room", "a".repeat(4000));
    await server.restart({ maxTotalRoomBytes: 2048 });
    expectRefusal(await api.say("p-new", "hi"), "400 room storage is full");
    expectOk(await api.say("p-room", "b".repeat(4000)));
    await server.restart({ maxTotalRoomBytes: 2048, maxRooms: 1 });
    expectRefusal(await api.say("p-new", "hi"), "400 room limit reached");
  });
});

it("ends a slow export where it began, unless a trim overtakes it: then the connection is cut", async () => {
  // The room has to outgrow the socket buffers, or the export would be over before the writes.
  const RECORDS = 480;
  const { api, server } = await startScenario({ maxRoomBytes: 8 * 2 ** 20, dupeFilterSeconds: 0 });
  await api.fill("room", RECORDS, largestText);
  const [intact, overtaken] = await Promise.all(
    [1, 2].map(() => {
      const { outgoing, response } = open(api.url, "/r/room/export");
      outgoing.end();
      return response;
    }),
  );

  expectOk(await api.say("room", "after the start"));
  const { lines } = await collect(intact);
  expect(seqsOf(lines.map((line) => JSON.parse(line)))).toEqual(range(1, RECORDS));

  await api.fill("room", RECORDS, largestText);
  await server.upkeep();
  await expect(collect(overtaken)).rejects.toMatchObject({ code: "ECONNRESET" });
});

it("cuts an export in a way that is an error in HTTP/1.0 too, where a close would end a whole reply", async (context) => {
  const [RECORDS, CURL_RECEIVE_ERROR] = [480, 56];
  const program = requireProgram(context, "curl");
  const { api, server } = await startScenario({ maxRoomBytes: 8 * 2 ** 20, dupeFilterSeconds: 0 });
  await api.fill("room", RECORDS, largestText);
  const curl = spawn(program, ["--http1.0", "--silent", "--noproxy", "*", `${api.url}/r/room/export`]);
  onTestFinished(() => void curl.kill());
  const exited = once(curl, "exit");
  await once(curl.stdout, "readable");
  await api.fill("room", RECORDS, largestText);
  await server.upkeep();
  curl.stdout.resume();
  expect((await exited)[0]).toBe(CURL_RECEIVE_ERROR);
});
