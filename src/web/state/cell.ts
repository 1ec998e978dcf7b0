import { useLayoutEffect, useReducer } from "preact/hooks";
import { PUBLIC_URL } from "./address.ts";

export class Cell<Value> {
  #value: Value;
  readonly #listeners = new Set<() => void>();

  constructor(value: Value) {
    this.#value = value;
  }

  get value(): Value {
    return this.#value;
  }

  set(value: Value): void {
    if (value === this.#value) return;
    this.#value = value;
    for (const listener of [...this.#listeners]) listener();
  }

  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }
}

export function useCell<Value>(cell: Cell<Value>): Value {
  const [, rerender] = useReducer<number, void>((count) => count + 1, 0);
  const { value } = cell;
  useLayoutEffect(() => {
    // A child's effect may have changed the cell between this render and the subscription.
    if (cell.value !== value) rerender();
    return cell.subscribe(rerender);
  }, [cell]);
  return value;
}

/** Whether the browser has refused to save a change. Its quota is what bounds drafts, edits and remembered rooms. */
export const storageFailed = new Cell(false);

/** A cell that is saved in the browser's storage, by default shared by all tabs. */
export function storedCell<Value extends string | object>(
  name: string,
  initial: Value,
  storage = (): Storage => localStorage,
): Cell<Value> {
  const key = `${PUBLIC_URL} ${name}`;
  const load = (): Value => {
    try {
      const found = JSON.parse(storage().getItem(key) ?? "null");
      return found !== null && typeof found === typeof initial ? found : initial;
    } catch {
      return initial;
    }
  };
  const cell = new Cell(load());
  let saved = cell.value;
  let hasFailed = false;
  cell.subscribe(() => {
    // Saving a value that came from another tab could overwrite that tab's next change.
    if (cell.value === saved) return;
    saved = cell.value;
    try {
      storage().setItem(key, JSON.stringify(saved));
      if (hasFailed) storageFailed.set(false);
      hasFailed = false;
    } catch {
      // Storage is full or blocked. The value then lasts until the page is closed.
      hasFailed = true;
      storageFailed.set(true);
    }
  });
  addEventListener("storage", (event) => {
    if (event.key !== key) return;
    saved = load();
    cell.set(saved);
  });
  return cell;
}

/** Values by name. A plain object would not do, because `constructor` is a valid room name. */
export type Pairs<Value> = readonly (readonly [name: string, value: Value])[];

export function valueAt<Value>(pairs: Pairs<Value>, name: string): Value | undefined {
  return pairs.find(([each]) => each === name)?.[1];
}

/** Sets an entry, or removes it if `value` is undefined. */
export function setAt<Value>(cell: Cell<Pairs<Value>>, name: string, value: Value | undefined): void {
  const others = cell.value.filter(([each]) => each !== name);
  cell.set(value === undefined ? others : [...others, [name, value] as const]);
}
