import type { JSX } from "preact";
import { IconButton } from "./icon.tsx";
import { showToast } from "./status.tsx";

export async function copy(text: string, what: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
    showToast(`Copied ${what}.`);
  } catch {
    // Plain HTTP has no clipboard API, but the user can copy from a prompt.
    prompt(`Copy ${what}:`, text);
  }
}

export function Copyable({ text, what }: { text: string; what: string }): JSX.Element {
  return (
    <div class="copyable">
      <pre>{text}</pre>
      <IconButton icon="copy" label={`Copy ${what}`} onClick={() => copy(text, what)} />
    </div>
  );
}
