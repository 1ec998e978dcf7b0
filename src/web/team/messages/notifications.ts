import type { FeedMessage } from "../../../client/core/team/feed.ts";
import { writerName } from "../../log/message.ts";
import { storedCell } from "../../state/cell.ts";
import { navigate } from "../../state/route.ts";

export const notifications = storedCell<"on" | "off">("notifications", "off");

const isOffered = (): boolean => isSecureContext && "Notification" in window;

export const notificationsAreOn = (): boolean =>
  notifications.value === "on" && isOffered() && Notification.permission === "granted";

export async function turnNotificationsOn(): Promise<void> {
  if (!isOffered())
    throw new Error("This browser offers no notifications here. They need HTTPS or localhost.");
  if ((await Notification.requestPermission()) !== "granted")
    throw new Error("The browser blocks notifications. Allow them in its settings for this site.");
  notifications.set("on");
}

/** It leaves out the text, since the system keeps notifications where no redaction reaches them. */
export function notify(message: FeedMessage | undefined): void {
  if (!notificationsAreOn() || document.hasFocus()) return;
  const title = message
    ? `${writerName(message.from)} wrote to you in ${message.room}`
    : "Your inbox has more";
  try {
    // With one tag, several tabs show one notification.
    const shown = new Notification(title, { tag: message && `${message.room}/${message.seq}` });
    shown.onclick = () => {
      focus();
      navigate("#inbox");
      shown.close();
    };
  } catch {
    // Browsers on phones grant the permission, but show notifications only for a service worker.
  }
}
