import type { JSX } from "preact";
import { warnings } from "../api/warnings.ts";
import { Cell, storageFailed, useCell } from "../state/cell.ts";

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
      {useCell(storageFailed) && (
        <p class="trouble">
          This browser's storage is full or blocked, so drafts last only as long as the tab.
        </p>
      )}
      {text && <p>{text}</p>}
    </div>
  );
}
