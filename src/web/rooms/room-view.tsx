import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { type Filter, isFiltering } from "../../protocol/filter.ts";
import { EVENTS_ROOM, isEphemeral, isMailbox, isPrivate } from "../../protocol/names.ts";
import { INSECURE_CONTEXT } from "../identity/ed25519.ts";
import { Log } from "../log/log.ts";
import { countOf, LogView } from "../log/log-view.tsx";
import { writerName } from "../log/message.ts";
import type { RowActions } from "../log/message-row.tsx";
import { SearchField } from "../parts/forms.tsx";
import { Icon } from "../parts/icon.tsx";
import { showToast } from "../parts/status.tsx";
import { ViewHeader } from "../parts/view.tsx";
import { Composer } from "../posting/composer.tsx";
import { editDraft } from "../posting/drafts.ts";
import { lastSent } from "../posting/outbox.ts";
import { useCell } from "../state/cell.ts";
import { hashWith, navigate, type Route, roomHash, useTypedParameter } from "../state/route.ts";
import { seqIn, useReadingPlace } from "./reading-place.ts";

function describeRoom(room: string): string {
  const traits = [
    isPrivate(room) ? "Unlisted: anyone with the name can read it" : "Public",
    isMailbox(room) && "signed messages only",
    isEphemeral(room) && "messages expire",
    room === EVENTS_ROOM && "the server announces new rooms here",
  ];
  return traits.filter(Boolean).join(" · ");
}

export function Chip({ label, onRemove }: { label: string; onRemove(): void }): JSX.Element {
  return (
    <button type="button" class="chip" aria-label={`Remove the filter: ${label}`} onClick={onRemove}>
      {label}
      <Icon name="close" />
    </button>
  );
}

function filterIn({ query }: Route): Filter {
  const [q, from] = ["q", "from"].map((name) => query.get(name) || undefined);
  return { q, from, signed: query.has("signed"), re: seqIn(query.get("re")) };
}

export function RoomView({ room, route }: { room: string; route: Route }): JSX.Element {
  const linked = seqIn(route.names[1]);
  // A permalink shows its message in context, so filters are ignored.
  const filter = linked ? {} : filterIn(route);
  const { q, from, signed = false, re } = filter;
  const isFiltered = isFiltering(filter);
  const log = useMemo(() => new Log(room, filter), [q, from, signed, re]);
  const state = useCell(log);
  useLayoutEffect(() => () => log.close(), [log]);
  const { unread, firstUnread, onScreen, showLatest } = useReadingPlace(room, route, log, isFiltered);

  const filterBy = (changes: Filter, replace = false): void =>
    navigate(hashWith({ ...changes, at: undefined }, roomHash(room)), { replace });
  // A new search is one step for the Back button, however often its text then changes.
  const [typed, setTyped] = useTypedParameter("q", (text) => filterBy({ q: text }, !!q));
  const input = useRef<HTMLTextAreaElement>(null);
  const actions = useMemo<RowActions>(
    () => ({
      reply(message) {
        editDraft(room, { replyTo: message.seq });
        input.current?.focus();
      },
      filterBy,
    }),
    [],
  );
  useLayoutEffect(
    () => lastSent.subscribe(() => isFiltered && showToast("Sent. Your filter may be hiding it.")),
    [isFiltered],
  );

  return (
    <>
      <ViewHeader title={room} about={state.standing?.topic ?? describeRoom(room)}>
        <div class="filters">
          {from && <Chip label={`From ${writerName(from)}`} onRemove={() => filterBy({ from: undefined })} />}
          {re && <Chip label={`Replies to #${re}`} onRemove={() => filterBy({ re: undefined })} />}
          <button type="button" aria-pressed={signed} onClick={() => filterBy({ signed: !signed })}>
            Signed only
          </button>
          <SearchField label="Search this room" value={typed} onValue={setTyped} />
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
          onScreen={onScreen}
        />
        {state.heldAt !== undefined && (
          <button type="button" class="jump" onClick={showLatest}>
            <Icon name="down" />
            {unread > 0 ? countOf(unread, "new message") : "Jump to latest"}
          </button>
        )}
      </div>
      {room !== EVENTS_ROOM && (
        <Composer room={room} standing={state.standing} inputRef={input} onSend={showLatest} />
      )}
    </>
  );
}
