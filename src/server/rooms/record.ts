import { hash } from "node:crypto";
import { signPayload } from "../../ed25519/keys.ts";
import { isPrivate } from "../../protocol/names.ts";
import { type Receipt, receiptPayload } from "../../protocol/receipt.ts";
import { isRedacted } from "../../protocol/record.ts";
import { checkName } from "../../rules/checks.ts";
import { refuse } from "../../rules/refusals.ts";
import type { StoredRecord } from "../../store/read/stored-record.ts";
import type { RoomPage } from "../../store/types.ts";
import { Body, type Caching, JSON_TYPE, jsonReply, type Reply, success, TEXT } from "../http/reply.ts";
import { wantsCompact, wantsJson } from "../parameters/lenient.ts";
import type { Call, Service } from "../service.ts";
import { renderCompact } from "./compact.ts";
import { describePage, renderJson, renderText } from "./view.ts";

const cachingOf = (room: string): Caching => (isPrivate(room) ? "never" : "edge");

export async function readRecord(call: Call, service: Service): Promise<Reply> {
  const { room } = call.params;
  const view = describePage(room, (await findRecord(call, service)).page);
  const json = wantsJson(call.query);
  return success(
    json ? JSON_TYPE : TEXT,
    new Body(
      json
        ? renderJson(view)
        : wantsCompact(call.query)
          ? renderCompact(view, call)
          : renderText(view, call.prefix),
    ),
    cachingOf(room),
  );
}

export async function readReceipt(call: Call, service: Service): Promise<Reply> {
  const { room } = call.params;
  const { page, record } = await findRecord(call, service);
  if (isRedacted(record.line)) throw refuse("record-gone", { room });
  const { seq, ts, from, text } = record.decode();
  const covered = { room, generation: page.room.generation, seq, ts, from, sha256: hash("sha256", text) };
  const { did, privateKey } = service.identity;
  const receipt: Receipt = {
    v: 1,
    server: did,
    ...covered,
    sig: signPayload(privateKey, receiptPayload(covered)),
  };
  return jsonReply(receipt, cachingOf(room));
}

export async function findRecord(
  { params }: Call,
  { store }: Service,
): Promise<{ page: RoomPage; record: StoredRecord }> {
  const room = checkName(params.room);
  const seq = Number(params.seq);
  const page = await store.readRoom(room, { before: seq + 1, limit: 1 });
  const [record] = page.records;
  if (seq === 0 || seq > page.room.head) throw refuse("no-record", { room, head: page.room.head });
  if (!record) throw refuse("record-gone", { room });
  return { page, record };
}
