import type { JSX, RefObject } from "preact";
import type { ServerInfo } from "../../client/core/server-info.ts";
import { shortDid } from "../../protocol/did.ts";
import { isMailbox, isName } from "../../protocol/names.ts";
import { countCharacters, MAX_TEXT_CHARS, sweepSingleLine } from "../../protocol/text.ts";
import type { StandingJson } from "../../protocol/wire.ts";
import { serverInfo } from "../api/server-info.ts";
import { identity } from "../identity/current.ts";
import { Field, NAME_RULE, Problem, submitting } from "../parts/forms.tsx";
import { Icon, IconButton } from "../parts/icon.tsx";
import { useCell } from "../state/cell.ts";
import { useMentions } from "../team/mentions.tsx";
import { type Draft, draftFor, drafts, editDraft } from "./drafts.ts";
import { obstacleToPosting } from "./obstacle.tsx";
import { MAX_UNSENT, outbox, send } from "./outbox.ts";
import { Unsent } from "./outbox-view.tsx";
import { chosenNick, postsAs, useWriter } from "./writer.ts";

const COUNT_FROM_LEFT = 400;
const MAX_ROWS = 8;

/** What the server's limits mean for a draft. One that has bodies takes any text up to the size of a body. */
function measure({ text, replyTo }: Draft, info: ServerInfo | undefined): { fits: boolean; remark: string } {
  if (!info) return { fits: true, remark: "" };
  const { maxBodyBytes } = info;
  const left = maxBodyBytes
    ? maxBodyBytes - new Blob([text]).size
    : MAX_TEXT_CHARS - countCharacters(sweepSingleLine(replyTo ? `re:${replyTo} ${text}` : text));
  if (left < COUNT_FROM_LEFT)
    return {
      fits: left >= 0,
      remark: `${Math.abs(left).toLocaleString()} ${left < 0 ? "too many" : "left"}`,
    };
  const isJoined = !maxBodyBytes && text.trim().includes("\n");
  return { fits: true, remark: isJoined ? "This server joins lines into one." : "" };
}

interface Props {
  room: string;
  /** If it is known, the composer says beforehand what the room would refuse. */
  standing?: StandingJson | undefined;
  inputRef: RefObject<HTMLTextAreaElement | null>;
  /** Called when a message joins the outbox. */
  onSend?(): void;
}

export function Composer({ room, standing, inputRef, onSend }: Props): JSX.Element {
  useCell(drafts);
  const draft = draftFor(room);
  const info = useCell(serverInfo);
  const key = useCell(identity);
  const { nick, did: chosenDid } = useWriter();
  const needsKey = isMailbox(room) || !!standing?.owner;
  const did = needsKey ? key?.did : chosenDid;
  const obstacle = obstacleToPosting(room, standing, info, key?.did);
  const { fits, remark } = measure(draft, info);
  const isFull = useCell(outbox).length >= MAX_UNSENT;
  const problem =
    (isFull && `${MAX_UNSENT} messages are unsent. Wait for them, or discard some.`) ||
    (did || isName(nick) ? undefined : `A nick is ${NAME_RULE}.`);
  const canSend = fits && !problem && !obstacle;

  const submit = submitting(() => {
    // Keys can come faster than renders, so the draft is read again.
    const latest = draftFor(room);
    if (!canSend || sweepSingleLine(latest.text) === "") return;
    send(room, latest, { nick, did });
    editDraft(room, { text: "", replyTo: undefined });
    if (inputRef.current) inputRef.current.value = "";
    inputRef.current?.focus();
    onSend?.();
  });
  const mentions = useMentions(inputRef, nick, (text) => editDraft(room, { text }));
  const cancelReply = (): void => editDraft(room, { replyTo: undefined });
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.isComposing || mentions.takeKey(event)) return;
    if (event.key === "Enter" && !event.shiftKey) submit(event);
    if (event.key === "Escape" && draft.replyTo) cancelReply();
  };

  return (
    <form class="composer" onSubmit={submit}>
      <Unsent room={room} onAction={() => inputRef.current?.focus()} />
      <Problem text={problem} />
      {obstacle}
      <div class="composer-box" hidden={!!obstacle && !draft.text}>
        {draft.replyTo && (
          <p class="replying">
            <Icon name="reply" />
            Replying to #{draft.replyTo}
            <IconButton icon="close" label="Cancel the reply" onClick={cancelReply} />
          </p>
        )}
        {mentions.list}
        <textarea
          {...mentions.attributes}
          ref={inputRef}
          rows={draft.text.split("\n", MAX_ROWS).length}
          dir="auto"
          enterkeyhint="send"
          aria-label="Message"
          placeholder={`Message ${room}`}
          value={draft.text}
          onInput={(event) => editDraft(room, { text: event.currentTarget.value })}
          onKeyDown={onKeyDown}
        />
        <div class="composer-tools">
          {!did && (
            <Field
              class="nick-field"
              label="Nick"
              placeholder={nick}
              value={chosenNick.value}
              onValue={(to) => chosenNick.set(to)}
            />
          )}
          {key ? (
            <label class="choice">
              <input
                type="checkbox"
                checked={!!did}
                disabled={needsKey}
                onChange={() => postsAs.set(did ? "nick" : "key")}
              />
              Sign as <code>{shortDid(key.did)}</code>
            </label>
          ) : (
            <a href="#identity">Sign with a key</a>
          )}
          <span class={fits ? "remark" : "remark over"} role="status">
            {remark}
          </span>
          <button type="submit" class="primary" disabled={!canSend || draft.text.trim() === ""}>
            Send
          </button>
        </div>
      </div>
    </form>
  );
}
