import type { JSX } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { Cell, useCell } from "../state/cell.ts";
import { roomHash } from "../state/route.ts";
import { draftFor, editDraft } from "./drafts.ts";
import { type Outgoing, outbox, remove, retry } from "./outbox.ts";

/** The room whose unsent messages are on screen. */
const shownRoom = new Cell<string | undefined>(undefined);

function describe({ problem, hasFailed, mayHaveLanded }: Outgoing, isFirst: boolean): string {
  if (!problem) return isFirst ? "Sending…" : "Waiting for the message above.";
  if (!hasFailed) return `${problem} Trying again…`;
  return `${mayHaveLanded ? "Not confirmed, but it may have arrived." : "Not sent."} ${problem}`;
}

function moveToDraft(message: Outgoing): void {
  const { room, text, replyTo } = message;
  const draft = draftFor(room);
  editDraft(room, { text: draft.text ? `${text}\n${draft.text}` : text, replyTo: replyTo ?? draft.replyTo });
  remove(message);
}

/** A room's unsent messages. `onAction` is called after a button is used, since the button then goes. */
export function Unsent({ room, onAction }: { room: string; onAction(): void }): JSX.Element {
  const messages = useCell(outbox).filter((each) => each.room === room);
  useLayoutEffect(() => {
    shownRoom.set(room);
    return () => shownRoom.set(undefined);
  }, [room]);
  const button = (label: string, act: (message: Outgoing) => void, message: Outgoing): JSX.Element => {
    const onClick = (): void => {
      act(message);
      onAction();
    };
    return (
      <button type="button" onClick={onClick}>
        {label}
      </button>
    );
  };
  return (
    <ul class="unsent" aria-label="Unsent messages" aria-live="polite">
      {messages.map((message, index) => (
        <li key={message.id} class={message.hasFailed ? "failed" : undefined}>
          <bdi>
            {message.replyTo && `Reply to #${message.replyTo}: `}
            {message.text}
          </bdi>
          <span>{describe(message, index === 0)}</span>
          {message.hasFailed && button("Retry", retry, message)}
          {message.hasFailed && !message.mayHaveLanded && button("Edit", moveToDraft, message)}
          {(message.problem || index > 0) && button("Discard", remove, message)}
        </li>
      ))}
    </ul>
  );
}

/** Tells of a message that is in trouble in a room that the user has left. */
export function UnsentElsewhere(): JSX.Element | null {
  const shown = useCell(shownRoom);
  const stuck = useCell(outbox).find(({ room, problem }) => problem && room !== shown);
  return stuck ? (
    <p class="notice" role="alert">
      A message to <a href={roomHash(stuck.room)}>{stuck.room}</a> has not been sent.
    </p>
  ) : null;
}
