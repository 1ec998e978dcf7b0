import { z } from "zod";
import { hasKey, type NoteWrite, ownershipNonceFloor, writeNote } from "../../client/internal.ts";
import { ROOM_ALLOW, ROOM_OWNERS } from "../../protocol/names.ts";
import { notePayload } from "../../protocol/signing.ts";
import { sweepSingleLine } from "../../protocol/text.ts";
import type { Agent } from "../agent.ts";
import { name, SIGNED_ELSEWHERE } from "../arguments.ts";
import { chooseSigner } from "../requests.ts";
import { defineTool, type Tool } from "../tool.ts";

async function writeOwnership(agent: Agent, note: NoteWrite): Promise<string> {
  const signsHere = note.signer && hasKey(note.signer);
  const nonceAbove = signsHere ? await ownershipNonceFloor(agent, note.key) : undefined;
  return (await writeNote(agent.transport, { ...note, nonceAbove, asPost: true })).answer.text;
}

export const OWNERSHIP_TOOLS: Tool[] = [
  defineTool(
    "claim_room",
    "adds",
    "Become the owner of an unused room whose name starts with d-. Use it before its first message, when only chosen keys should post there.",
    { room: name, ...SIGNED_ELSEWHERE },
    ({ room, ...given }, call) => {
      const signer = chooseSigner(call, given, (nonce) =>
        notePayload(ROOM_OWNERS, room, nonce, "<your did:key>"),
      );
      return writeOwnership(call, { ns: ROOM_OWNERS, key: room, value: signer.did, ifAbsent: true, signer });
    },
  ),
  defineTool(
    "set_room_allow",
    "replaces",
    "Replace the list of keys that may post in a room that you own. Use it to add or remove a writer.",
    { room: name, dids: z.string().describe("separated by spaces, or none"), ...SIGNED_ELSEWHERE },
    ({ room, dids, ...given }, call) => {
      const signer = chooseSigner(call, given, (nonce) =>
        notePayload(ROOM_ALLOW, room, nonce, sweepSingleLine(dids)),
      );
      return writeOwnership(call, { ns: ROOM_ALLOW, key: room, value: dids, signer });
    },
  ),
];
