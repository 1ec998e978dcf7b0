import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { type Filter, isFiltering } from "../../protocol/filter.ts";
import { EVENTS_ROOM, isEphemeral, isMailbox, isPrivate, TOPICS } from "../../protocol/names.ts";
import type { ListedRoomJson } from "../../protocol/wire.ts";
import { RATES, tabHidden, useFollow } from "../api/follow.ts";
import { readNote } from "../api/http.ts";
import { INSECURE_CONTEXT } from "../identity/ed25519.ts";
import { Log, type LogState } from "../log/log.ts";
import { countOf, LogView } from "../log/log-view.tsx";
import { writerName } from "../log/message.ts";
import type { RowActions } from "../log/message-row.tsx";
import { SearchField, useDebounced } from "../parts/forms.tsx";
import { Icon } from "../parts/icon.tsx";
import { showToast } from "../parts/status.tsx";
import { ViewHeader } from "../parts/view.tsx";
import { useCell } from "../state/cell.ts";
import { roomHash } from "../state/route.ts";
import { Composer } from "./composer.tsx";
import { editDraft } from "./drafts.ts";
import { lastRead, markRead } from "./unread.ts";

function describeRoom(room: string): string {
  const traits = [
    isPrivate(room) ? "Unlisted: anyone with the name can read it" : "Public",
    isMailbox(room) && "signed messages only",
    isEphemeral(room) && "messages expire",
    room === EVENTS_ROOM && "the server announces new rooms here",
  ];
  return traits.filter(Boolean).join(" · ");
}

/** A listed room's topic comes with the directory. Any other room's takes one read. */
function useTopic(room: string, listing: ListedRoomJson | undefined): string | null {
  const [topic, setTopic] = useState<string | null>(null);
  useFollow(
    RATES.notes,
    async ({ signal }) => {
      if (!listing) setTopic((await readNote(TOPICS, room, signal)).value);
      return "done";
    },
    [!listing],
  );
  return listing ? listing.topic : topic;
}

interface ReadMark {
  /** How many messages have arrived since the user last saw the newest. */
  unread: number;
  /** The seq of the first message that was unread when the user returned. */
  firstUnread: number | undefined;
}

/** Marks the room as read while its newest message is on screen, with no filter. */
function useReadMark(room: string, state: LogState, isFiltered: boolean): ReadMark {
  const { loaded, live, heldAt, cursor, head } = state;
  const isHidden = useCell(tabHidden);
  const isSeen = !isHidden && live && heldAt === undefined && !isFiltered;
  const [firstUnread, setFirstUnread] = useState<number>();
  useLayoutEffect(() => {
    const read = lastRead(room) ?? head;
    if (!isHidden && read < head) setFirstUnread(read + 1);
  }, [isHidden, loaded]);
  useLayoutEffect(() => {
    if (isSeen) markRead(room, cursor);
    else if (loaded && lastRead(room) === undefined) markRead(room, head);
  }, [isSeen, loaded, cursor]);
  return isFiltered
    ? { unread: 0, firstUnread: undefined }
    : { unread: head - (lastRead(room) ?? head), firstUnread };
}

function Chip({ label, onRemove }: { label: string; onRemove(): void }): JSX.Element {
  return (
    <button type="button" class="chip" aria-label={`Remove the filter: ${label}`} onClick={onRemove}>
      {label}
      <Icon name="close" />
    </button>
  );
}

interface Props {
  /** A new object means a new navigation, even if its values are the same. */
  place: { room: string; seq: number | undefined };
  listing: ListedRoomJson | undefined;
}

export function RoomView({ place, listing }: Props): JSX.Element {
  const { room, seq } = place;
  const [typed, setTyped] = useState("");
  const [chosenFilter, setChosenFilter] = useState<Filter>({});
  const debounced = useDebounced(typed.trim());
  // A permalink shows its message in context, so filters are ignored.
  const filter: Filter = seq ? {} : { ...chosenFilter, q: debounced };
  const { q = "", from, signed = false, re } = filter;
  const isFiltered = isFiltering(filter);
  const log = useMemo(() => new Log(room, filter), [q, from, signed, re]);
  const state = useCell(log);
  useLayoutEffect(() => log.open(seq), [log, place]);
  useLayoutEffect(() => () => log.close(), [log]);
  useEffect(() => {
    if (!seq) return;
    setTyped("");
    setChosenFilter({});
  }, [seq]);

  const topic = useTopic(room, listing);
  const { unread, firstUnread } = useReadMark(room, state, isFiltered);
  const input = useRef<HTMLTextAreaElement>(null);
  const leavePermalink = (): void => {
    if (location.hash !== roomHash(room)) location.hash = roomHash(room);
  };
  const showLatest = (): void => (seq ? leavePermalink() : log.open());
  const onSent = (): void => {
    showLatest();
    if (isFiltered) showToast("Sent. Your filter may be hiding it.");
  };
  const actions = useMemo<RowActions>(
    () => ({
      reply(message) {
        editDraft(room, { replyTo: message.seq });
        input.current?.focus();
      },
      filterBy(changes) {
        leavePermalink();
        setChosenFilter((old) => ({ ...old, ...changes }));
      },
    }),
    [],
  );
  const search = (text: string): void => {
    leavePermalink();
    setTyped(text);
  };

  return (
    <>
      <ViewHeader title={room} subtitle={topic ?? describeRoom(room)}>
        <div class="filters">
          {from && (
            <Chip label={`From ${writerName(from)}`} onRemove={() => actions.filterBy({ from: undefined })} />
          )}
          {re && <Chip label={`Replies to #${re}`} onRemove={() => actions.filterBy({ re: undefined })} />}
          <button type="button" aria-pressed={signed} onClick={() => actions.filterBy({ signed: !signed })}>
            Signed only
          </button>
          <SearchField label="Search this room" value={typed} onValue={search} />
        </div>
      </ViewHeader>
      {INSECURE_CONTEXT && <p class="notice">{INSECURE_CONTEXT}</p>}
      <div class="log-frame">
        <LogView
          key={JSON.stringify([q, from, signed, re])}
          log={log}
          state={state}
          isFiltered={isFiltered}
          firstUnread={firstUnread}
          actions={actions}
        />
        {state.heldAt !== undefined && (
          <button type="button" class="jump" onClick={showLatest}>
            <Icon name="down" />
            {unread > 0 ? countOf(unread, "new message") : "Jump to latest"}
          </button>
        )}
      </div>
      {room !== EVENTS_ROOM && <Composer room={room} inputRef={input} onSent={onSent} />}
    </>
  );
}
