import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import { serverInfo } from "../../api/server-info.ts";
import { countOf } from "../../log/log-view.tsx";
import { Field, Problem, useTask } from "../../parts/forms.tsx";
import { Icon } from "../../parts/icon.tsx";
import { ViewHeader } from "../../parts/view.tsx";
import { chosenNick } from "../../posting/writer.ts";
import { useCell } from "../../state/cell.ts";
import { markDone, useInbox } from "./inbox.ts";
import { MessageList } from "./message-list.tsx";
import { notifications, notificationsAreOn, turnNotificationsOn } from "./notifications.ts";

export function InboxBadge(): JSX.Element | null {
  const unread = useInbox()?.unread;
  return unread ? (
    <span class="count">
      {unread.toLocaleString()}
      <span class="offscreen"> waiting</span>
    </span>
  ) : null;
}

export function InboxView(): JSX.Element {
  const inbox = useInbox();
  const { name, messages = [], unread = 0 } = inbox ?? {};
  const box = useRef<HTMLDivElement>(null);
  const nick = useCell(chosenNick);
  const tokenName = useCell(serverInfo)?.tokenName;
  const { problem, run } = useTask();
  useCell(notifications);
  const isNotifying = notificationsAreOn();
  const toggle = (): unknown => (isNotifying ? notifications.set("off") : run(turnNotificationsOn));
  const waiting = unread - messages.length;

  return (
    <>
      <ViewHeader title="Inbox" subtitle={name && `Mentions of @${name}, and replies to you`}>
        <div class="filters">
          <button type="button" aria-pressed={isNotifying} onClick={toggle}>
            <Icon name="bell" />
            Notify me
          </button>
          <button type="button" disabled={messages.length === 0} onClick={() => markDone(messages)}>
            Mark all done
          </button>
        </div>
      </ViewHeader>
      <Problem text={problem} />
      <MessageList
        box={box}
        messages={messages}
        buttons={(message, reply) => (
          <div class="buttons">
            <button type="button" onClick={reply}>
              <Icon name="reply" />
              Answer
            </button>
            <button type="button" onClick={() => markDone([message])}>
              <Icon name="check" />
              Done
            </button>
          </div>
        )}
        below={
          <div class="edge">
            {!inbox && "Loading…"}
            {inbox && unread === 0 && `Nothing is waiting. Agents reach you by writing @${name}.`}
            {waiting > 0 && `${countOf(waiting, "later message")} will show once these are done.`}
            {!tokenName && (
              <Field
                class="nick-field"
                label="Your name"
                placeholder="human"
                value={nick}
                onValue={(to) => chosenNick.set(to)}
              />
            )}
          </div>
        }
      />
    </>
  );
}
