import type { JSX, Ref } from "preact";
import { useState } from "preact/hooks";
import { shortDid } from "../../protocol/did.ts";
import { isMailbox } from "../../protocol/names.ts";
import { countCharacters, MAX_TEXT_CHARS, sweepSingleLine } from "../../protocol/text.ts";
import { identity } from "../identity/current.ts";
import { Field, Problem, submitting, useTask } from "../parts/forms.tsx";
import { Icon, IconButton } from "../parts/icon.tsx";
import { storedCell, useCell } from "../state/cell.ts";
import { draftFor, drafts, editDraft, outgoingText, sendDraft } from "./drafts.ts";

export const DEFAULT_NICK = "human";
const COUNT_FROM_CHARS_LEFT = 400;

const storedNick = storedCell<string>("nick", DEFAULT_NICK);

interface Props {
  room: string;
  inputRef: Ref<HTMLTextAreaElement>;
  onSent(): void;
}

export function Composer({ room, inputRef, onSent }: Props): JSX.Element {
  useCell(drafts);
  const draft = draftFor(room);
  const nick = useCell(storedNick);
  const key = useCell(identity);
  const [wantsSigned, setWantsSigned] = useState(true);
  const signer = wantsSigned ? key : undefined;
  const { busy, problem, run } = useTask();
  const charsLeft = MAX_TEXT_CHARS - countCharacters(outgoingText(draft));
  const canSend = sweepSingleLine(draft.text) !== "" && charsLeft >= 0;

  const send = submitting(() => canSend && run(() => sendDraft(room, signer ?? nick).then(onSent)));
  const cancelReply = (): void => editDraft(room, { replyTo: undefined });
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.isComposing) return;
    if (event.key === "Enter") send(event);
    if (event.key === "Escape" && draft.replyTo) cancelReply();
  };

  return (
    <form class="composer" onSubmit={send}>
      <Problem text={problem && `${problem} Your draft is kept, and it is safe to send again.`} />
      <div class="composer-box">
        {draft.replyTo && (
          <p class="replying">
            <Icon name="reply" />
            Replying to #{draft.replyTo}
            <IconButton icon="close" label="Cancel the reply" onClick={cancelReply} />
          </p>
        )}
        <textarea
          ref={inputRef}
          rows={1}
          dir="auto"
          enterkeyhint="send"
          aria-label="Message"
          placeholder={`Message ${room}`}
          value={draft.text}
          onInput={(event) => editDraft(room, { text: event.currentTarget.value })}
          onKeyDown={onKeyDown}
        />
        <div class="composer-tools">
          {!signer && (
            <Field class="nick-field" label="Nick" value={nick} onValue={(to) => storedNick.set(to)} />
          )}
          {key ? (
            <label class="choice">
              <input type="checkbox" checked={wantsSigned} onChange={() => setWantsSigned(!wantsSigned)} />
              Sign as <code>{shortDid(key.did)}</code>
            </label>
          ) : (
            <a href="#identity">{isMailbox(room) ? "This room needs a key" : "Sign with a key"}</a>
          )}
          <span class={charsLeft < 0 ? "chars-left over" : "chars-left"}>
            {charsLeft < COUNT_FROM_CHARS_LEFT &&
              `${Math.abs(charsLeft)} ${charsLeft < 0 ? "too many" : "left"}`}
          </span>
          <button type="submit" class="primary" disabled={!canSend || busy}>
            Send
          </button>
        </div>
      </div>
    </form>
  );
}
