import { useLayoutEffect, useReducer } from "preact/hooks";

/** An observable value, for state that is kept outside the components. */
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

  /** @returns a function that unsubscribes. */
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
