import { isName, isPrivate } from "../../protocol/names.ts";
import { HttpError, type Incoming } from "../core/listener.ts";
import { parseWebUrl } from "../core/outbound.ts";

/** A subscription request (WebSub §5.1), not yet verified. */
export interface Intent {
  mode: "subscribe" | "unsubscribe";
  /** As the subscriber spelled it. */
  topic: string;
  /** The normalised topic URL. */
  self: string;
  room: string;
  callback: string;
  secret: string | undefined;
  leaseSeconds: number;
}

const MAX_FORM_BYTES = 16 * 1024;
const SECRET_BYTES_BELOW = 200;
const DEFAULT_LEASE_SECONDS = 86_400;
const MAX_LEASE_SECONDS = 10 * 86_400;

export function checkRoomAllowed(room: string, rooms: string[] | undefined): void {
  if (isPrivate(room)) throw new HttpError(403, "a p- room cannot be a topic: its name is its secret.");
  if (rooms && !rooms.includes(room)) throw new HttpError(403, `this hub carries only ${rooms.join(", ")}.`);
}

export function roomAt(url: string, origins: string[]): string | undefined {
  const [, origin = "", room = ""] = /^(.+)\/r\/([^?]+)(?:\?format=json)?$/.exec(url) ?? [];
  return origins.includes(origin) && isName(room) ? room : undefined;
}

export async function readIntent(request: Incoming, origins: string[]): Promise<Intent> {
  if (!/^application\/x-www-form-urlencoded\b/i.test(request.headers["content-type"] ?? ""))
    throw new HttpError(415, "send the request as application/x-www-form-urlencoded.");
  const form = new URLSearchParams((await request.body(MAX_FORM_BYTES)).toString());

  const mode = form.get("hub.mode");
  if (mode !== "subscribe" && mode !== "unsubscribe")
    throw new HttpError(400, "hub.mode must be subscribe or unsubscribe.");
  const callback = canonical(form.get("hub.callback"));
  if (!callback) throw new HttpError(400, "hub.callback must be an http or https URL without credentials.");

  const topic = form.get("hub.topic") ?? "";
  const self = canonical(topic) ?? "";
  const room = roomAt(self, origins);
  if (!room) {
    const forms = origins.map((origin) => `${origin}/r/<room>`).join(" or ");
    throw new HttpError(400, `hub.topic must be ${forms}, with no cursor.`);
  }

  const secret = form.get("hub.secret") || undefined;
  if (Buffer.byteLength(secret ?? "") >= SECRET_BYTES_BELOW)
    throw new HttpError(400, `hub.secret must be under ${SECRET_BYTES_BELOW} bytes.`);
  const lease = (mode === "subscribe" && form.get("hub.lease_seconds")) || String(DEFAULT_LEASE_SECONDS);
  if (!/^0*[1-9]\d*$/.test(lease)) throw new HttpError(400, "hub.lease_seconds must be a positive integer.");
  const leaseSeconds = Math.min(Number(lease), MAX_LEASE_SECONDS);
  return { mode, topic, self, room, callback, secret, leaseSeconds };
}

/** §5.1.1: decodes percent-encoded unreserved characters, so that equal URLs compare equal. */
function canonical(text: string | null): string | undefined {
  return parseWebUrl(text)
    ?.href.replace(/#.*/, "")
    .replace(/%([0-7][\da-f])/gi, (spelled, hex: string) => {
      const character = String.fromCharCode(Number.parseInt(hex, 16));
      return /[\w.~-]/.test(character) ? character : spelled;
    });
}
