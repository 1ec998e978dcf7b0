import { sendSigned } from "../../client/core/nonces.ts";
import { isName } from "../../protocol/names.ts";
import { messagePayload } from "../../protocol/signing.ts";
import { sweepSingleLine } from "../../protocol/text.ts";
import { requestJson } from "../api/http.ts";
import { type Identity, randomBytes, signingKey, toHex } from "../identity/ed25519.ts";
import { NAME_RULE } from "../parts/forms.tsx";
import { type Pairs, setAt, storedCell, valueAt } from "../state/cell.ts";

const MAX_DRAFTS = 32;

export interface Draft {
  text: string;
  replyTo?: number;
  /** The write id. Only an edit changes it, so a draft that is sent twice is stored once. */
  id: string;
}

export const drafts = storedCell<Pairs<Draft>>("drafts", []);

export function draftFor(room: string): Draft {
  return valueAt(drafts.value, room) ?? { text: "", id: "" };
}

export function editDraft(room: string, changes: Partial<Draft>): void {
  const draft = { ...draftFor(room), ...changes, id: toHex(randomBytes(12)) };
  setAt(drafts, room, draft.text || draft.replyTo ? draft : undefined, MAX_DRAFTS);
}

export function outgoingText({ text, replyTo }: Draft): string {
  return sweepSingleLine(replyTo ? `re:${replyTo} ${text}` : text);
}

/** Posts under a nick or signed. The draft is cleared only once the server has stored it. */
export async function sendDraft(room: string, writer: string | Identity): Promise<void> {
  const draft = draftFor(room);
  const text = outgoingText(draft);
  const post = (author: object): Promise<unknown> =>
    requestJson(`r/${room}`, { query: { ack: 1, id: draft.id }, body: { text, ...author } });
  if (typeof writer !== "string")
    await sendSigned(signingKey(writer), (nonce) => messagePayload(room, nonce, text), post);
  else if (isName(writer)) await post({ from: writer });
  else throw new Error(`A nick is ${NAME_RULE}.`);

  // Text that was typed during the request stays, as the start of the next message.
  const now = draftFor(room).text;
  editDraft(room, {
    text: now.startsWith(draft.text) ? now.slice(draft.text.length) : now,
    replyTo: undefined,
  });
}
