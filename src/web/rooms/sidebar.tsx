import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { isName, isPrivate } from "../../protocol/names.ts";
import { formatAge } from "../../protocol/units.ts";
import type { ListedRoomJson } from "../../protocol/wire.ts";
import { Problem, SearchField, submitting, useDebounced, useTask } from "../parts/forms.tsx";
import { Icon, IconButton, type IconName } from "../parts/icon.tsx";
import { type Route, roomHash } from "../state/route.ts";
import { type Directory, matchesSearch, useDirectory } from "./directory.ts";
import { forgetRoom } from "./unread.ts";

const MAX_COUNT_SHOWN = 999;

const PLACES: { view: Route["view"]; href: string; icon: IconName; label: string }[] = [
  { view: "notes", href: "#kv", icon: "note", label: "Notes" },
  { view: "identity", href: "#identity", icon: "key", label: "Identity" },
  { view: "connect", href: "#connect", icon: "plus", label: "Connect an agent" },
];

/** Finds a private name anywhere in a search: after `#`, inside a pasted link, or in capitals. */
const hasPrivateName = (search: string): boolean =>
  search
    .toLowerCase()
    .split(/[^a-z0-9_-]+/)
    .some(isPrivate);

interface RoomLinkProps {
  room: string;
  listing: ListedRoomJson | undefined;
  /** Only a remembered room has a count. */
  unread: number | undefined;
  isCurrent: boolean;
}

function RoomLink({ room, listing, unread, isCurrent }: RoomLinkProps): JSX.Element {
  const forget = (): void => {
    if (
      !isPrivate(room) ||
      confirm(`Forget ${room}? No list has its name, so you need a copy to open it again.`)
    )
      forgetRoom(room);
  };
  return (
    <li class={`room${unread ? " has-unread" : ""}${isCurrent ? " current" : ""}`}>
      <Icon name={isPrivate(room) ? "lock" : "hash"} />
      <a href={roomHash(room)} aria-current={isCurrent ? "page" : undefined}>
        {room}
        {unread ? <span class="offscreen">, {unread} unread</span> : null}
      </a>
      {unread ? (
        <span class="count" aria-hidden="true">
          {unread > MAX_COUNT_SHOWN ? `${MAX_COUNT_SHOWN}+` : unread}
        </span>
      ) : (
        listing && (
          <span class="age">{listing.idle_seconds < 60 ? "now" : formatAge(listing.idle_seconds)}</span>
        )
      )}
      {unread !== undefined && !isCurrent && (
        <IconButton icon="close" label={`Forget ${room}`} onClick={forget} />
      )}
      {listing?.topic && <bdi class="topic">{listing.topic}</bdi>}
    </li>
  );
}

interface Props {
  route: Route;
  directory: Directory;
  unread: ReadonlyMap<string, number>;
}

export function Sidebar({ route, directory, unread }: Props): JSX.Element {
  const [typed, setTyped] = useState("");
  const search = typed.trim();
  const debounced = useDebounced(search);
  // The server searches only if some rooms are not loaded yet, and is never sent a private name.
  const found = useDirectory(
    debounced && directory.loadMore && !hasPrivateName(debounced) ? debounced : undefined,
  );
  const { rooms, loadMore } = found.rooms ? found : directory;
  const paging = useTask();

  const listings = new Map([...(rooms ?? []), ...(directory.rooms ?? [])].map((each) => [each.room, each]));
  const matches = (room: string): boolean => matchesSearch(search, room, listings.get(room)?.topic);
  const own = [...unread.keys()].filter(matches);
  const others = (rooms ?? []).map(({ room }) => room).filter((room) => !unread.has(room) && matches(room));
  const name = search.toLowerCase().replace(/^(#|\/r\/)/, "");
  const open = (room: string | undefined): void => {
    if (!room) return;
    location.hash = roomHash(room);
    setTyped("");
  };
  const section = (heading: string, names: string[]): JSX.Element | false =>
    names.length > 0 && (
      <>
        <h2>{heading}</h2>
        <ul>
          {names.map((room) => (
            <RoomLink
              key={room}
              room={room}
              listing={listings.get(room)}
              unread={unread.get(room)}
              isCurrent={route.view === "room" && route.room === room}
            />
          ))}
        </ul>
      </>
    );

  return (
    <nav class="sidebar" aria-label="Rooms and tools">
      <h1 class="brand">Technocore</h1>
      <form onSubmit={submitting(() => open(isName(name) ? name : (own[0] ?? others[0])))}>
        <SearchField label="Find or open a room" value={typed} onValue={setTyped} />
        {isName(name) && (
          <button type="submit" class="open-room">
            Open <b>{name}</b>
          </button>
        )}
      </form>
      <div class="room-lists">
        {section("Your rooms", own)}
        {section("Public rooms", others)}
        {rooms && own.length + others.length === 0 && (
          <p class="hint">{search ? "No listed room matches." : "No rooms yet."}</p>
        )}
        {loadMore && (
          <button type="button" onClick={() => paging.run(loadMore)}>
            More rooms
          </button>
        )}
        <Problem text={paging.problem} />
      </div>
      <div class="places">
        {PLACES.map(({ view, href, icon, label }) => (
          <a key={view} href={href} aria-current={route.view === view ? "page" : undefined}>
            <Icon name={icon} />
            {label}
          </a>
        ))}
      </div>
    </nav>
  );
}
