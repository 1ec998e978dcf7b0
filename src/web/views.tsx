import type { JSX } from "preact";
import type { Feature } from "../protocol/wire.ts";
import { ConnectView } from "./connect-view.tsx";
import { IdentityView } from "./identity/identity-view.tsx";
import { NotesView } from "./notes/notes-view.tsx";
import type { IconName } from "./parts/icon.tsx";
import { RoomView } from "./rooms/room-view.tsx";
import type { Route } from "./state/route.ts";
import { FeedView } from "./team/messages/feed-view.tsx";
import { InboxBadge, InboxView } from "./team/messages/inbox-view.tsx";
import { TasksView } from "./team/work/tasks-view.tsx";
import { TeamView } from "./team/work/team-view.tsx";

export interface View {
  /** The first part of its address. */
  name: string;
  /** A server that lacks this has no such view. */
  feature?: Feature;
  /** Its link in the sidebar, above or below the rooms. `Badge` follows the label. */
  link?: { label: string; icon: IconName; side: "above" | "below"; Badge?: () => JSX.Element | null };
  /** @returns nothing if the rest of the address makes no sense. */
  render(route: Route, server: { isEmpty: boolean }): JSX.Element | undefined;
}

export const VIEWS: View[] = [
  {
    name: "inbox",
    feature: "inbox",
    link: { label: "Inbox", icon: "inbox", side: "above", Badge: InboxBadge },
    render: () => <InboxView />,
  },
  {
    name: "feed",
    feature: "feed",
    link: { label: "All rooms", icon: "feed", side: "above" },
    render: (route) => <FeedView route={route} />,
  },
  {
    name: "team",
    feature: "claims",
    link: { label: "Team", icon: "person", side: "above" },
    render: () => <TeamView />,
  },
  {
    name: "tasks",
    feature: "claims",
    link: { label: "Tasks", icon: "board", side: "above" },
    render: ({ names: [ns] }) => <TasksView ns={ns} />,
  },
  {
    name: "r",
    render(route) {
      const [room, seq = ""] = route.names;
      return room && /^\d{0,15}$/.test(seq) ? <RoomView key={room} room={room} route={route} /> : undefined;
    },
  },
  {
    name: "kv",
    link: { label: "Notes", icon: "note", side: "below" },
    render: ({ names: [ns, key] }) => <NotesView key={`${ns}/${key}`} ns={ns} name={key} />,
  },
  {
    name: "identity",
    link: { label: "Identity", icon: "key", side: "below" },
    render: () => <IdentityView />,
  },
  {
    name: "connect",
    link: { label: "Connect an agent", icon: "plus", side: "below" },
    render: (_, { isEmpty }) => <ConnectView isEmpty={isEmpty} />,
  },
];
