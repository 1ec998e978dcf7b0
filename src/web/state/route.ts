import { isName } from "../../protocol/names.ts";
import { PUBLIC_URL } from "./address.ts";
import { Cell } from "./cell.ts";

export type Route =
  | { view: "home" | "rooms" | "connect" | "identity" | "unknown" }
  | { view: "room"; room: string; seq: number | undefined }
  | { view: "notes"; ns: string | undefined; key: string | undefined };

function parseRoute(hash: string): Route {
  const [view = "", ...names] = hash.slice(1).replace(/\/$/, "").split("/");
  const [first, second] = names;
  if (names.length > 2 || !names.every(isName)) return { view: "unknown" };
  if (view === "r" && first && /^\d{0,15}$/.test(second ?? ""))
    return { view: "room", room: first, seq: Number(second) || undefined };
  if (view === "kv") return { view: "notes", ns: first, key: second };
  if (view === "rooms" || view === "connect" || view === "identity") return { view };
  return { view: view === "" ? "home" : "unknown" };
}

export const route = new Cell(parseRoute(location.hash));
const updateRoute = (): void => route.set(parseRoute(location.hash));
addEventListener("hashchange", updateRoute);
// A link to the current URL fires no hashchange, but must still scroll back to its message.
addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest("a")?.href === location.href) updateRoute();
});

export function roomHash(room: string, seq?: number): string {
  return seq === undefined ? `#r/${room}` : `#r/${room}/${seq}`;
}

export function permalink(room: string, seq?: number): string {
  return `${PUBLIC_URL}/humans${roomHash(room, seq)}`;
}
