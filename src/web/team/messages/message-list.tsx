import { type ComponentChildren, Fragment, type JSX, type RefObject } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { FeedMessage } from "../../../client/core/team/feed.ts";
import { ambiguousNames, splitReply, writerName } from "../../log/message.ts";
import { MessageRow, type RowActions } from "../../log/message-row.tsx";
import { moveFocus } from "../../log/scroller.tsx";
import { dayName, isSameDay } from "../../parts/time.ts";
import { Composer } from "../../posting/composer.tsx";
import { draftFor, drafts, editDraft } from "../../posting/drafts.ts";
import { outbox } from "../../posting/outbox.ts";
import { useCell } from "../../state/cell.ts";
import { idOf } from "./listed.ts";

interface Props {
  messages: readonly FeedMessage[];
  /** The element that scrolls. */
  box: RefObject<HTMLDivElement | null>;
  above?: ComponentChildren;
  below?: ComponentChildren;
  firstNew?: FeedMessage | undefined;
  filterBy?: RowActions["filterBy"];
  /** Buttons to show below a message. `reply` opens the composer for it. */
  buttons?(message: FeedMessage, reply: () => void): JSX.Element;
  onScroll?(): void;
}

/** Messages of several rooms, and a composer for as long as the user is answering one of them. */
export function MessageList(props: Props): JSX.Element {
  const { messages, box, above, below, firstNew, filterBy, buttons, onScroll } = props;
  const input = useRef<HTMLTextAreaElement>(null);
  const [chosen, setChosen] = useState<{ room: string }>();
  useCell(drafts);
  const unsent = useCell(outbox);
  // A reply that was begun before a reload is offered again.
  const room = (chosen ?? messages.find((each) => draftFor(each.room).replyTo === each.seq))?.room;
  const draft = room === undefined ? undefined : draftFor(room);
  const isAnswering = !!(draft?.replyTo || draft?.text) || unsent.some((each) => each.room === room);
  const reply = (message: Pick<FeedMessage, "room" | "seq">): void => {
    editDraft(message.room, { replyTo: message.seq });
    setChosen({ room: message.room });
  };
  useLayoutEffect(() => {
    if (!chosen) return;
    input.current?.focus();
    box.current?.querySelector(".target")?.scrollIntoView({ block: "nearest" });
  }, [chosen]);
  // The control that had the focus may have gone with its message or with the composer.
  useLayoutEffect(() => {
    if (document.activeElement === document.body) box.current?.focus({ preventScroll: true });
  }, [isAnswering, messages.length]);

  const rows = useMemo(() => {
    const ambiguous = ambiguousNames(messages);
    const byPlace = new Map(messages.map((message) => [`${message.room}/${message.seq}`, message]));
    return messages.map((message, index) => (
      <Fragment key={idOf(message)}>
        {!isSameDay(messages[index - 1]?.ts ?? "", message.ts) && (
          <p class="divider">{dayName(message.ts)}</p>
        )}
        {message === firstNew && <p class="divider unread">New</p>}
        <MessageRow
          showsRoom
          message={message}
          answered={byPlace.get(`${message.room}/${splitReply(message).replyTo}`)}
          isAmbiguous={ambiguous.has(writerName(message.from))}
          isTarget={message.room === room && message.seq === draft?.replyTo}
          actions={{ reply, filterBy }}
        >
          {buttons?.(message, () => reply(message))}
        </MessageRow>
      </Fragment>
    ));
  }, [messages, firstNew, room, draft?.replyTo]);

  return (
    <>
      <div
        ref={box}
        class="log mixed"
        role="log"
        aria-label="Messages"
        aria-live="off"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
        tabIndex={0}
        onScroll={onScroll}
        // Unfolding a body moves the end of the list, as scrolling does.
        onClick={() => onScroll && requestAnimationFrame(onScroll)}
        onKeyDown={(event) => moveFocus(event, event.currentTarget)}
      >
        {above}
        {rows}
        {below}
      </div>
      {room !== undefined && isAnswering && (
        <Composer key={room} room={room} inputRef={input} onSend={() => setChosen({ room })} />
      )}
    </>
  );
}
