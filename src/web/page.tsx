import { type JSX, render } from "preact";
import { useEffect } from "preact/hooks";
import { EVENTS_ROOM } from "../protocol/names.ts";
import { tokenWanted } from "./api/token.ts";
import { ConnectView } from "./connect-view.tsx";
import { restoreIdentity } from "./identity/current.ts";
import { IdentityView } from "./identity/identity-view.tsx";
import { NotesView } from "./notes/notes-view.tsx";
import { NAME_RULE } from "./parts/forms.tsx";
import { Status } from "./parts/status.tsx";
import { Sheet } from "./parts/view.tsx";
import { useDirectory } from "./rooms/directory.ts";
import { RoomView } from "./rooms/room-view.tsx";
import { Sidebar } from "./rooms/sidebar.tsx";
import { useUnread } from "./rooms/unread.ts";
import { useCell } from "./state/cell.ts";
import { route as currentRoute } from "./state/route.ts";
import { TokenPrompt } from "./token-prompt.tsx";
import { offerTools } from "./webmcp/register.ts";

const SITE_TITLE = document.title;

function Workspace(): JSX.Element {
  const route = useCell(currentRoute);
  const directory = useDirectory("");
  const unread = useUnread();
  const isEmpty = unread.size === 0 && !!directory.rooms?.every(({ room }) => room === EVENTS_ROOM);
  const total = [...unread.values()].reduce((sum, count) => sum + count, 0);
  // The title names no room: a private room's name is secret, and titles show in screenshots.
  useEffect(() => {
    document.title = total > 0 ? `(${total}) ${SITE_TITLE}` : SITE_TITLE;
  }, [total]);

  const view = (): JSX.Element => {
    switch (route.view) {
      case "room": {
        const listing = directory.rooms?.find(({ room }) => room === route.room);
        return <RoomView key={route.room} place={route} listing={listing} />;
      }
      case "notes":
        return <NotesView key={`${route.ns}/${route.key}`} ns={route.ns} name={route.key} />;
      case "identity":
        return <IdentityView />;
      case "unknown":
        return (
          <Sheet title="No such page">
            <p>The link may have been cut short. A name is {NAME_RULE}.</p>
          </Sheet>
        );
      default:
        return <ConnectView isEmpty={isEmpty} />;
    }
  };
  // A phone's screen fits either the room list or a view.
  const showsList = route.view === "rooms" || (route.view === "home" && !isEmpty);
  return (
    <div class={`workspace ${showsList ? "shows-list" : "shows-view"}`}>
      <Sidebar route={route} directory={directory} unread={unread} />
      <main>{view()}</main>
      <Status />
    </div>
  );
}

function App(): JSX.Element {
  return useCell(tokenWanted) ? <TokenPrompt /> : <Workspace />;
}

render(<App />, document.getElementById("app") as HTMLElement);
offerTools();
void restoreIdentity();
