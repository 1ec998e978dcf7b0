import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { shorten } from "../../protocol/text.ts";
import { dayName, isSameDay } from "../parts/time.ts";
import { drawnRange, type Log, type LogState } from "./log.ts";
import { ambiguousNames, type Message, splitReply, writerName } from "./message.ts";
import { MessageRow, type RowActions, type RowProps } from "./message-row.tsx";
import { Scroller, type ScrollerProps } from "./scroller.tsx";

const ANNOUNCED_CHARS = 200;

export const countOf = (count: number, noun: string): string =>
  `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

function Lost({ count }: { count: number }): JSX.Element {
  return (
    <p class="divider lost">{countOf(count, "message")} left the server before this page could catch up</p>
  );
}

interface EntryProps extends RowProps {
  previous: Message | undefined;
  isFirstUnread: boolean;
}

/** A message with the dividers above it. It renders again only when a prop changes. */
function Entry(props: EntryProps): JSX.Element {
  return useMemo(() => {
    const { previous, isFirstUnread, ...row } = props;
    const { ts, lostBefore } = row.message;
    const startsDay = !previous || !isSameDay(previous.ts, ts);
    return (
      <>
        {lostBefore ? <Lost count={lostBefore} /> : null}
        {startsDay && <p class="divider">{dayName(ts)}</p>}
        {isFirstUnread && <p class="divider unread">New</p>}
        <MessageRow {...row} />
      </>
    );
  }, Object.values(props));
}

function describeStart({ loaded, messages, hasOlder, oldest, head }: LogState, isFiltered: boolean): string {
  if (!loaded) return "Loading…";
  if (hasOlder) return "Loading earlier messages…";
  if (isFiltered) return messages.length > 0 ? "No earlier matches." : "No stored message matches.";
  if (head === 0) return "No messages yet. The first one makes the room.";
  const gone = (messages[0]?.seq ?? oldest ?? head + 1) - 1;
  return gone > 0
    ? `The server no longer has the first ${countOf(gone, "message")}.`
    : "The room starts here.";
}

interface Props {
  log: Log;
  state: LogState;
  isFiltered: boolean;
  firstUnread: number | undefined;
  actions: RowActions;
  onScreen: ScrollerProps["onScreen"];
}

export function LogView({ log, state, isFiltered, firstUnread, actions, onScreen }: Props): JSX.Element {
  const { messages, target, lost, live, loaded, heldAt } = state;
  const { start, end } = drawnRange(state);
  const ambiguous = useMemo(() => ambiguousNames(messages), [messages]);
  const bySeq = useMemo(() => new Map(messages.map((message) => [message.seq, message])), [messages]);
  const linked = target?.kind === "link" ? target.seq : undefined;
  const newest = heldAt === undefined ? messages.at(-1) : undefined;
  return (
    <>
      <Scroller log={log} state={state} onScreen={onScreen}>
        <p class="edge">{start === 0 && describeStart(state, isFiltered)}</p>
        {messages.slice(start, end).map((message, index) => (
          <Entry
            key={`${message.seq} ${message.ts}`}
            message={message}
            previous={messages[start + index - 1]}
            answered={bySeq.get(splitReply(message).replyTo ?? 0)}
            isAmbiguous={ambiguous.has(writerName(message.from))}
            isTarget={message.seq === linked}
            isFirstUnread={message.seq === firstUnread}
            actions={actions}
          />
        ))}
        {lost > 0 && end === messages.length && <Lost count={lost} />}
        {loaded && !live && <p class="edge">Loading later messages…</p>}
      </Scroller>
      {state.wasReset && (
        <p class="notice" role="alert">
          The server's data was restored or replaced, so messages may be lost. This is what it has now.
        </p>
      )}
      {linked && (linked > state.head || linked < (state.oldest ?? state.head + 1)) && (
        <p class="notice" role="alert">
          Message #{linked} {linked > state.head ? "has not been written." : "is no longer stored."}
        </p>
      )}
      <p class="offscreen" aria-live="polite">
        {newest && `${writerName(newest.from)}: ${shorten(splitReply(newest).body, ANNOUNCED_CHARS)}`}
      </p>
    </>
  );
}
