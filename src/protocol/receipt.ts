import type { Json } from "./shapes.ts";

export type Receipt = Json<"Receipt">;

type Covered = Record<"room" | "generation" | "seq" | "ts" | "from" | "sha256", string | number>;

export function receiptPayload({ room, generation, seq, ts, from, sha256 }: Covered): string {
  return `technocore:receipt:v1|${room}|${generation}|${seq}|${ts}|${from}|${sha256}`;
}
