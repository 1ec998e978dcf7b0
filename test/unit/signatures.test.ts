import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { messagePayload } from "../../src/protocol/signing.ts";
import { SIGNATURE_CHECKS } from "../../src/server/load/limits.ts";
import { Signatures } from "../../src/server/signatures/signatures.ts";
import vectors from "../vectors/signatures.json";
import edgeCases from "../vectors/signatures-refused.json";

const CASES = [
  ...[...vectors.messages, ...edgeCases.accepted].map((row) => [row, "valid"]),
  ...edgeCases.refused.map((row) => [row, "bad-signature"]),
  ...edgeCases.encoding.map((row) => [row, "bad-signature-encoding"]),
];
const [VALID] = vectors.messages;

function serverWith(cores) {
  const signatures = new Signatures(cores);
  const threads = [];
  const collect = (thread) => threads.push(thread);
  process.on("worker", collect);
  onTestFinished(() => {
    process.off("worker", collect);
    signatures.close();
  });
  const judge = ({ did, room, nonce, text, swept = text, sig }) =>
    signatures.check({ did, nonce, sig }, messagePayload(room, nonce, swept)).then(
      () => "valid",
      (error) => error.data?.code ?? "failed",
    );
  const flood = (count) => Promise.all(Array.from({ length: count }, () => judge(VALID)));
  return { signatures, threads, judge, flood };
}

test.each([
  [1, 0],
  [2, 1],
  [16, SIGNATURE_CHECKS.threads],
])(
  "with %i cores, each of many checks at once gets its own verdict, on %i more threads",
  async (cores, count) => {
    const { judge, threads } = serverWith(cores);
    const cases = [...CASES, ...CASES, ...CASES];
    expect(await Promise.all(cases.map(([row]) => judge(row)))).toEqual(cases.map(([, verdict]) => verdict));
    expect(threads).toHaveLength(count);
  },
);

test("a quiet server starts no thread", async () => {
  const { judge, threads } = serverWith(4);
  for (const [row, verdict] of CASES) {
    expect(await judge(row), row.name).toBe(verdict);
    await new Promise(setImmediate);
  }
  expect(threads).toEqual([]);
});

test("checks past the queue's bound are refused, and the others are answered", async () => {
  const room = SIGNATURE_CHECKS.onMainThread + SIGNATURE_CHECKS.queued;
  expect(await serverWith(2).flood(room + 1)).toEqual([...Array(room).fill("valid"), "overloaded"]);
});

test("a thread that dies fails only its batch, and closing ends the next one", async () => {
  const { flood, threads, signatures } = serverWith(2);
  process.once("worker", (thread) => thread.terminate());
  const verdicts = await flood(100);
  expect(verdicts.filter((verdict) => verdict !== "valid")).toEqual(
    Array(SIGNATURE_CHECKS.perBatch).fill("failed"),
  );
  signatures.close();
  await once(threads[1], "exit");
});
