import { useEffect, useState } from "preact/hooks";
import { type FeedMessage, readInbox } from "../../../client/core/team/feed.ts";
import { isName } from "../../../protocol/names.ts";
import { RATES, useFollow } from "../../api/follow.ts";
import { transport } from "../../api/http.ts";
import { serverInfo } from "../../api/server-info.ts";
import { lastSent } from "../../posting/outbox.ts";
import { useWriter } from "../../posting/writer.ts";
import { Cell, storedCell, useCell } from "../../state/cell.ts";
import { idOf, keepUnchanged } from "./listed.ts";
import { notify } from "./notifications.ts";

const PAGE_SIZE = 100;
const MAX_DEALT_WITH = 1000;

interface Inbox {
  name: string;
  /** The oldest that the server has as unacknowledged. */
  messages: readonly FeedMessage[];
  /** All that it has as unacknowledged. */
  unread: number;
}

const inbox = new Cell<Inbox | undefined>(undefined);

/** The server acknowledges only in order, so a message waits here until all before it are dealt with too. */
const dealtWith = storedCell<string[]>("inbox-done", []);
const markOf = (name: string, message: FeedMessage): string => `${name} ${idOf(message)}`;
const isOpen = (name: string, message: FeedMessage): boolean =>
  !dealtWith.value.includes(markOf(name, message));

export function markDone(messages: readonly FeedMessage[]): void {
  const marks = messages.map((message) => markOf(inbox.value?.name ?? "", message));
  if (marks.length > 0) dealtWith.set([...new Set([...dealtWith.value, ...marks])].slice(-MAX_DEALT_WITH));
}

lastSent.subscribe(() => {
  const sent = lastSent.value;
  markDone(
    inbox.value?.messages.filter(({ room, seq }) => room === sent?.room && seq === sent.replyTo) ?? [],
  );
});

/** The inbox less what the user has dealt with. Undefined until it has been read. */
export function useInbox(): Inbox | undefined {
  const all = useCell(inbox);
  useCell(dealtWith);
  const messages = all?.messages.filter((message) => isOpen(all.name, message)) ?? [];
  return all && { name: all.name, messages, unread: all.unread - all.messages.length + messages.length };
}

async function acknowledge({ name, messages }: Inbox, signal: AbortSignal): Promise<void> {
  const firstOpen = messages.findIndex((message) => isOpen(name, message));
  const limit = firstOpen === -1 ? messages.length : firstOpen;
  if (limit === 0 || serverInfo.value?.isReadOnly) return;
  // Only a page has a cursor. Another reader may have acknowledged meanwhile, so this page is checked again.
  const page = await readInbox(transport, name, { limit, signal });
  if (page.messages.some((message) => isOpen(name, message))) return;
  await readInbox(transport, name, { done: page.cursor, limit: 1, signal });
}

async function refresh(name: string, signal: AbortSignal): Promise<void> {
  const { messages, unread } = await readInbox(transport, name, { limit: PAGE_SIZE, signal });
  const old = inbox.value?.name === name ? inbox.value : undefined;
  const latest = { name, unread, messages: keepUnchanged(old?.messages, messages) };
  inbox.set(latest);
  const newest = latest.messages.at(-1);
  const isWhole = unread <= messages.length;
  const hasNews = isWhole ? newest && !old?.messages.includes(newest) : unread > (old?.unread ?? 0);
  if (old && hasNews) notify(isWhole ? newest : undefined);
  await acknowledge(latest, signal);
}

/** Reading an inbox makes its name known to the server, so a nick counts only once its field has been left. */
function useOwnName(): string {
  const { nick, did } = useWriter();
  const tokenName = useCell(serverInfo)?.tokenName;
  // Replies to a signed message go to the name of its token.
  const typed = (did && tokenName) || nick;
  const [name, setName] = useState(typed);
  const field = document.activeElement?.closest(".nick-field");
  useEffect(() => {
    const settle = (): void => setName(typed);
    if (!field) return settle();
    field.addEventListener("focusout", settle);
    return () => field.removeEventListener("focusout", settle);
  }, [typed, field]);
  return field ? name : typed;
}

/**
 * Keeps the inbox up to date in every view. It polls, because a third waiting request in each tab would let two
 * windows use up the browser's six connections. Reading it whole also drops what has been redacted.
 */
export function useInboxLoader(): void {
  const name = useOwnName();
  const isOffered = !!useCell(serverInfo)?.features.includes("inbox") && isName(name);
  useFollow(
    RATES.team,
    async ({ signal }) => {
      if (!isOffered) return "done";
      await refresh(name, signal);
      return undefined;
    },
    [name, isOffered, useCell(dealtWith)],
  );
}
