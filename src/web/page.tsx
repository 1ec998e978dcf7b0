import { type JSX, render } from "preact";
import { useEffect } from "preact/hooks";
import { EVENTS_ROOM } from "../protocol/names.ts";
import { serverInfo, useServerInfoLoader } from "./api/server-info.ts";
import { tokenWanted } from "./api/token.ts";
import { restoreIdentity } from "./identity/current.ts";
import { NAME_RULE } from "./parts/forms.tsx";
import { Status } from "./parts/status.tsx";
import { Sheet } from "./parts/view.tsx";
import { resumeSending } from "./posting/outbox.ts";
import { UnsentElsewhere } from "./posting/outbox-view.tsx";
import { useDirectory } from "./rooms/directory.ts";
import { Sidebar } from "./rooms/sidebar.tsx";
import { useUnread } from "./rooms/unread.ts";
import { useCell } from "./state/cell.ts";
import { route as currentRoute } from "./state/route.ts";
import { useInbox, useInboxLoader } from "./team/messages/inbox.ts";
import { TokenPrompt } from "./token-prompt.tsx";
import { VIEWS } from "./views.tsx";
import { offerTools } from "./webmcp/register.ts";

const SITE_TITLE = document.title;

function NoSuchPage(): JSX.Element {
  return (
    <Sheet title="No such page">
      <p>The link may have been cut short. A name is {NAME_RULE}.</p>
    </Sheet>
  );
}

function Workspace(): JSX.Element {
  const route = useCell(currentRoute);
  const info = useCell(serverInfo);
  useServerInfoLoader();
  const directory = useDirectory("");
  const unread = useUnread();
  const isEmpty = unread.size === 0 && !!directory.rooms?.every(({ room }) => room === EVENTS_ROOM);
  useInboxLoader();
  // A team's rooms are never quiet, so there the title counts only what is for the user.
  const total = useInbox()?.unread ?? [...unread.values()].reduce((sum, count) => sum + count, 0);
  // The title names no room: a private room's name is secret, and titles show in screenshots.
  useEffect(() => {
    document.title = total > 0 ? `(${total}) ${SITE_TITLE}` : SITE_TITLE;
  }, [total]);

  const views = VIEWS.filter(({ feature }) => !feature || info?.features.includes(feature));
  // A phone's screen fits either the room list or a view. A wider one shows the feed or the set-up beside the list.
  const isHome = route.view === "" || route.view === "rooms";
  const showsList = route.view === "rooms" || (isHome && !isEmpty);
  const home = info?.features.includes("feed") && !isEmpty ? "feed" : "connect";
  const view = VIEWS.find(({ name }) => name === (isHome ? home : route.view));
  const mayBeOffered = view?.feature && !info;
  const content = view && views.includes(view) && view.render(route, { isEmpty });
  return (
    <div class={`workspace ${showsList ? "shows-list" : "shows-view"}`}>
      <Sidebar route={route} views={views} directory={directory} unread={unread} />
      <main>{content || (mayBeOffered ? null : <NoSuchPage />)}</main>
      <UnsentElsewhere />
      <Status />
    </div>
  );
}

function App(): JSX.Element {
  return useCell(tokenWanted) ? <TokenPrompt /> : <Workspace />;
}

render(<App />, document.getElementById("app") as HTMLElement);
offerTools();
void restoreIdentity().then(resumeSending);
