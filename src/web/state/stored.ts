import { PUBLIC_URL } from "./address.ts";
import { Cell } from "./cell.ts";

/** A cell kept in this browser, by default for all its tabs. Where storage is blocked, it lasts as long as the page. */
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
  cell.subscribe(() => {
    // Writing back what another tab wrote could undo its next change.
    if (cell.value === saved) return;
    saved = cell.value;
    try {
      storage().setItem(key, JSON.stringify(saved));
    } catch {
      // Storage is full or blocked, and the cell still works.
    }
  });
  addEventListener("storage", (event) => {
    if (event.key !== key) return;
    saved = load();
    cell.set(saved);
  });
  return cell;
}

/** A cell of values by name, held as pairs because `constructor` is a valid room name. */
export type Pairs<Value> = readonly (readonly [name: string, value: Value])[];

export function valueAt<Value>(pairs: Pairs<Value>, name: string): Value | undefined {
  return pairs.find(([each]) => each === name)?.[1];
}

/** Sets or, without a value, removes. Past `most` names, the one set longest ago goes. */
export function setAt<Value>(
  cell: Cell<Pairs<Value>>,
  name: string,
  value: Value | undefined,
  most: number,
): void {
  const others = cell.value.filter(([each]) => each !== name);
  cell.set(value === undefined ? others : [...others, [name, value] as const].slice(-most));
}
