import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { isName, isPrivate } from "../../protocol/names.ts";
import { formatAge } from "../../protocol/units.ts";
import type { ListedRoomJson } from "../../protocol/wire.ts";
import { Problem, SearchField, submitting, useDebounced, useTask } from "../parts/forms.tsx";
import { Icon, IconButton } from "../parts/icon.tsx";
import { type Route, roomHash } from "../state/route.ts";
import type { View } from "../views.tsx";
import { type Directory, matchesSearch, searchRooms, useDirectory } from "./directory.ts";
import { forgetRoom } from "./unread.ts";

const MAX_COUNT_SHOWN = 999;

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

function ViewLinks({ views, side, route }: Pick<Props, "views" | "route"> & { side: string }): JSX.Element {
  return (
    <div class={`places ${side}`}>
      {views.map(
        ({ name, link }) =>
          link?.side === side && (
            <a key={name} href={`#${name}`} aria-current={route.view === name ? "page" : undefined}>
              <Icon name={link.icon} />
              {link.label}
              {link.Badge && <link.Badge />}
            </a>
          ),
      )}
    </div>
  );
}

interface Props {
  route: Route;
  views: View[];
  directory: Directory;
  unread: ReadonlyMap<string, number>;
}

export function Sidebar({ route, views, directory, unread }: Props): JSX.Element {
  const [typed, setTyped] = useState("");
  const name = typed
    .trim()
    .toLowerCase()
    .replace(/^(#r\/|#|\/r\/)/, "");
  const debounced = useDebounced(name);
  // The server searches only if some rooms are not loaded yet, and is never sent a private name.
  const asksServer = (text: string): boolean => !!text && !!directory.loadMore && !hasPrivateName(text);
  const found = useDirectory(asksServer(debounced) ? debounced : undefined);
  const { rooms, loadMore } = found.rooms ? found : directory;
  const paging = useTask();

  const listings = new Map([...(rooms ?? []), ...(directory.rooms ?? [])].map((each) => [each.room, each]));
  const matches = (room: string): boolean => matchesSearch(name, room, listings.get(room)?.topic);
  const own = [...unread.keys()].filter(matches);
  const others = (rooms ?? []).map(({ room }) => room).filter((room) => !unread.has(room) && matches(room));
  const open = (room: string | undefined): void => {
    if (!room) return;
    location.hash = roomHash(room);
    setTyped("");
  };
  const openBestMatch = async (): Promise<void> => {
    const known = [...own, ...others];
    if (!known.includes(name) && asksServer(name)) known.push(...(await searchRooms(name)));
    const best = known.includes(name) ? name : (known.find((room) => room.startsWith(name)) ?? known[0]);
    // A private name is exact, because no list could have offered it.
    open(isName(name) && (!best || (isPrivate(name) && !best.startsWith(name))) ? name : best);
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
              isCurrent={route.view === "r" && route.names[0] === room}
            />
          ))}
        </ul>
      </>
    );

  return (
    <nav class="sidebar" aria-label="Rooms and tools">
      <div class="brand">
        <h1>Technocore</h1>
        <a href="llms.txt" target="_blank" rel="noreferrer">
          Manual
        </a>
      </div>
      <ViewLinks views={views} route={route} side="above" />
      <form onSubmit={submitting(() => name && paging.run(openBestMatch))}>
        <SearchField label="Find or open a room" value={typed} onValue={setTyped} />
        {isName(name) && (
          <button type="button" class="open-room" onClick={() => open(name)}>
            Open <b>{name}</b>
          </button>
        )}
      </form>
      <div class="room-lists">
        {section("Your rooms", own)}
        {section("Public rooms", others)}
        {rooms && own.length + others.length === 0 && (
          <p class="hint">{name ? "No listed room matches." : "No rooms yet."}</p>
        )}
        {loadMore && (
          <button type="button" onClick={() => paging.run(loadMore)}>
            More rooms
          </button>
        )}
        <Problem text={paging.problem} />
      </div>
      <ViewLinks views={views} route={route} side="below" />
    </nav>
  );
}
