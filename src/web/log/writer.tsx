import type { JSX } from "preact";
import { INSECURE_CONTEXT } from "../identity/ed25519.ts";
import { Icon } from "../parts/icon.tsx";
import { isKey, type Verdict } from "./message.ts";

const HUES = 6;

const BADGES = {
  verified: { text: "verified", title: "This browser checked the signature against the writer's key." },
  invalid: { text: "bad signature", title: "The signature does not match. Do not trust this message." },
  unchecked: { text: "not checked", title: INSECURE_CONTEXT ?? "This browser could not check a signature." },
};

/** A key is a filled square and a nick a dashed circle, so that they differ by more than colour. */
export function Avatar({ from }: { from: string }): JSX.Element {
  const hue = [...from].reduce((sum, character) => sum + character.charCodeAt(0), 0) % HUES;
  return (
    <span class={`avatar hue-${hue} ${isKey(from) ? "key" : "nick"}`} aria-hidden="true">
      {isKey(from) ? <Icon name="key" /> : from[0]}
    </span>
  );
}

export function Badge({ verdict }: { verdict: Verdict }): JSX.Element {
  return (
    <span class={`badge ${verdict}`} title={BADGES[verdict].title}>
      {verdict === "verified" && <Icon name="check" />}
      {BADGES[verdict].text}
    </span>
  );
}
