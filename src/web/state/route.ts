import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { isName } from "../../protocol/names.ts";
import { PUBLIC_URL } from "./address.ts";
import { Cell, useCell } from "./cell.ts";

/** What a person is looking at, as the address says it: `#<view>/<name>/<name>?<query>`. */
export interface Route {
  /** Empty on the home page, and undefined if the address is not valid. */
  view: string | undefined;
  names: string[];
  query: URLSearchParams;
}

/** A value that is empty, false or undefined is left out of the address. */
export type Query = Record<string, string | number | boolean | undefined>;

export const TYPING_PAUSE_MS = 350;

function parseRoute(): Route {
  const [path = "", ...query] = location.hash.slice(1).split("?");
  const [view = "", ...names] = path.replace(/\/$/, "").split("/");
  const isValid = names.length <= 2 && names.every(isName);
  return { view: isValid ? view : undefined, names, query: new URLSearchParams(query.join("?")) };
}

/** Each navigation gives a new object, even if its values are the same. */
export const route = new Cell(parseRoute());
const updateRoute = (): void => route.set(parseRoute());
addEventListener("hashchange", updateRoute);
// A link to the current URL fires no hashchange, but must still scroll back to its message.
addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest("a")?.href === location.href) updateRoute();
});

/** The current address with its query changed, and with another path if one is given. */
export function hashWith(changes: Query, path = location.hash.split("?")[0]): string {
  const { query } = parseRoute();
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value === true ? "1" : String(value));
    else query.delete(name);
  }
  return query.size > 0 ? `${path}?${query}` : `${path}`;
}

/** Goes to an address. With `replace`, the Back button skips the address that was left. */
export function navigate(hash: string, { replace = false } = {}): void {
  history[replace || hash === location.hash ? "replaceState" : "pushState"](null, "", hash);
  updateRoute();
}

/** Saves how far a list is scrolled as `at`, for Back and reload. The view is not rendered again. */
export function savePlace(at: string | number | undefined): void {
  const hash = hashWith({ at });
  if (hash !== location.hash) history.replaceState(null, "", hash);
}

/**
 * The state of a search field whose text is a parameter of the address.
 * @param commit puts the text into the address. It is called once typing has paused, as each search costs a read.
 */
export function useTypedParameter(
  name: string,
  commit = (text: string): void => navigate(hashWith({ [name]: text, at: undefined }), { replace: true }),
): [typed: string, setTyped: (text: string) => void] {
  const current = useCell(route);
  const saved = current.query.get(name) ?? "";
  const [typed, setTyped] = useState(saved);
  const timer = useRef<number>(undefined);
  // After a navigation the address is right, and text that had not yet reached it is dropped.
  useLayoutEffect(() => {
    setTyped((old) => (old.trim() === saved ? old : saved));
    return () => clearTimeout(timer.current);
  }, [current]);
  const onTyped = (text: string): void => {
    setTyped(text);
    clearTimeout(timer.current);
    if (text.trim() !== saved)
      timer.current = setTimeout(() => commit(text.trim()), text ? TYPING_PAUSE_MS : 0);
  };
  return [typed, onTyped];
}

export function roomHash(room: string, seq?: number): string {
  return seq === undefined ? `#r/${room}` : `#r/${room}/${seq}`;
}

export function permalink(room: string, seq?: number): string {
  return `${PUBLIC_URL}/humans${roomHash(room, seq)}`;
}
