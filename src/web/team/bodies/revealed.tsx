import type { JSX } from "preact";
import { asCodePoint, HIDING } from "../../../protocol/text.ts";

/** One joiner inside an emoji, or between letters that it shapes, hides nothing: it changes what is drawn. */
const SHAPED = String.raw`[\p{sc=Arab}\p{sc=Deva}\p{sc=Beng}\p{sc=Mlym}\p{sc=Sinh}]`;
const IN_USE = String.raw`(?<=[\p{ExtPict}\p{EMod}]\ufe0f?)\u200d\p{ExtPict}|(?<=${SHAPED})[\u200c\u200d]${SHAPED}`;
const HIDDEN_RUN = new RegExp(`((?:(?!${IN_USE})${HIDING.source})+)`, "u");

/** Text in which each character that could hide or reorder other text is spelt out and marked. */
export function Revealed({ text }: { text: string }): JSX.Element {
  const parts = text.split(HIDDEN_RUN).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      <mark key={index} title="Hidden characters">
        {Array.from(part, asCodePoint).join("")}
      </mark>
    ),
  );
  return <>{parts}</>;
}
