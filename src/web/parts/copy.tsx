import type { JSX } from "preact";
import { IconButton } from "./icon.tsx";
import { showToast } from "./status.tsx";

const REVOKE_URL_AFTER_MS = 60_000;

export async function copy(text: string, what: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
    showToast(`Copied ${what}.`);
  } catch {
    // Plain HTTP has no clipboard API, but the user can copy from a prompt.
    prompt(`Copy ${what}:`, text);
  }
}

export function download(text: string, fileName: string): void {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), REVOKE_URL_AFTER_MS);
}

/** `secret` is a part of the text that is covered on screen. */
export function Copyable({
  text,
  what,
  secret,
}: {
  text: string;
  what: string;
  secret?: string;
}): JSX.Element {
  const parts = secret ? text.split(secret) : [text];
  return (
    <div class="copyable">
      <pre>{parts.map((part, index) => [index > 0 && <span class="secret">{secret}</span>, part])}</pre>
      <IconButton icon="copy" label={`Copy ${what}`} onClick={() => copy(text, what)} />
    </div>
  );
}
