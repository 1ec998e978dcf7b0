import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { RATES, tabHidden, useFollow } from "../../api/follow.ts";
import { writerName } from "../../log/message.ts";
import { SearchField } from "../../parts/forms.tsx";
import { ViewHeader } from "../../parts/view.tsx";
import { Chip } from "../../rooms/room-view.tsx";
import { Cell, storedCell, useCell } from "../../state/cell.ts";
import { hashWith, navigate, type Query, type Route, useTypedParameter } from "../../state/route.ts";
import { type FeedQuery, type FeedWindow, followFeed } from "./feed.ts";
import { MessageList } from "./message-list.tsx";

const AT_END_PX = 40;
const NEWEST = { since: undefined, before: undefined, after: undefined };

/** The time of the newest message that the user has had on screen. */
const seenUpTo = storedCell<string>("feed-seen", "");

const feedHash = (changes: Query): string => hashWith(changes, "#feed");

function describeEmpty({ q, from, after }: FeedQuery): string {
  if (q || from) return "No message matches.";
  return after ? "Nothing is new since you last looked." : "No messages yet.";
}

function Messages({ query, lastLook }: { query: FeedQuery; lastLook: string }): JSX.Element {
  const { q, from, since, after, before } = query;
  const box = useRef<HTMLDivElement>(null);
  // What was new is read from its start, and anything else from its end.
  const isAtEnd = useRef(!since && !after);
  const cell = useMemo(() => new Cell<FeedWindow | undefined>(undefined), []);
  const step = useMemo(() => followFeed(query, cell, () => isAtEnd.current), []);
  useFollow(RATES.unread, step, []);
  const shown = useCell(cell);
  const isHidden = useCell(tabHidden);
  const { messages = [], older, later } = shown ?? {};
  const newest = messages.at(-1)?.ts ?? "";

  const onScroll = (): void => {
    const log = box.current;
    if (!shown || !log?.clientHeight) return;
    isAtEnd.current = log.scrollHeight - log.clientHeight - log.scrollTop < AT_END_PX;
    if (isAtEnd.current && !isHidden && !q && !from && newest > seenUpTo.value) seenUpTo.set(newest);
  };
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
    onScroll();
  }, [!shown, messages.length, newest, isHidden]);

  const isAllNew = !!older && (messages[0]?.ts ?? "") > lastLook;
  return (
    <MessageList
      box={box}
      messages={messages}
      firstNew={lastLook && !after && !isAllNew ? messages.find(({ ts }) => ts > lastLook) : undefined}
      filterBy={(filter) => navigate(feedHash({ from: filter.from }))}
      onScroll={onScroll}
      above={
        <p class="edge">
          {shown ? messages.length === 0 && describeEmpty(query) : "Loading…"}
          {older && <a href={feedHash({ ...NEWEST, before: older })}>Earlier messages</a>}
        </p>
      }
      below={
        (later || before) && (
          <p class="edge">
            <a href={feedHash(later ? { since: later, before: undefined } : NEWEST)}>
              {later ? "Later messages" : "Jump to latest"}
            </a>
          </p>
        )
      }
    />
  );
}

export function FeedView({ route }: { route: Route }): JSX.Element {
  const [q, from, since, after, before] = ["q", "from", "since", "after", "before"].map(
    (name) => route.query.get(name) || undefined,
  );
  const query = { q, from, since, after, before };
  const [lastLook, setLastLook] = useState(seenUpTo.value);
  // Coming back to the tab is a new look too.
  useLayoutEffect(() => tabHidden.subscribe(() => tabHidden.value && setLastLook(seenUpTo.value)), []);
  const [typed, setTyped] = useTypedParameter("q", (text) =>
    navigate(feedHash({ ...NEWEST, after, q: text }), { replace: !!q }),
  );
  return (
    <>
      <ViewHeader title="All rooms" subtitle="Every listed room, in one order">
        <div class="filters">
          {from && (
            <Chip
              label={`From ${writerName(from)}`}
              onRemove={() => navigate(feedHash({ from: undefined }))}
            />
          )}
          <button
            type="button"
            aria-pressed={!!after}
            disabled={!after && !lastLook}
            onClick={() => navigate(feedHash({ ...NEWEST, after: !after && lastLook }))}
          >
            Since I last looked
          </button>
          <SearchField label="Search all rooms" placeholder="Search" value={typed} onValue={setTyped} />
        </div>
      </ViewHeader>
      <Messages key={JSON.stringify(query)} query={query} lastLook={lastLook} />
    </>
  );
}
