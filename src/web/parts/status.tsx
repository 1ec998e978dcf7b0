import type { JSX } from "preact";
import { warnings } from "../api/follow.ts";
import { Cell, useCell } from "../state/cell.ts";

const TOAST_MS = 4000;

const toast = new Cell("");
let toastTimer: number | undefined;

export function showToast(text: string): void {
  toast.set(text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.set(""), TOAST_MS);
}

/** Floats above the page, so that showing it never shifts the layout. */
export function Status(): JSX.Element {
  const [warning] = useCell(warnings).values();
  const text = useCell(toast);
  return (
    <div class="status" role="status">
      {warning && <p class="trouble">{warning}</p>}
      {text && <p>{text}</p>}
    </div>
  );
}
