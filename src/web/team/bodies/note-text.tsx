import type { JSX } from "preact";
import { notePlace } from "../../../client/core/paths.ts";
import { shorten } from "../../../protocol/text.ts";
import type { NoteJson } from "../../../protocol/wire.ts";
import { BodyView } from "./body-view.tsx";

const PREVIEW_CHARS = 240;

/** A note in a list: the start of its value, or its value with its body. */
export function NoteText({ note: { ns, key, value, body } }: { note: NoteJson }): JSX.Element {
  return body ? (
    <BodyView key={body.sha256} line={value ?? ""} place={notePlace(ns, key)} info={body} fileName={key} />
  ) : (
    <p class="text" dir="auto">
      {shorten(value ?? "", PREVIEW_CHARS)}
    </p>
  );
}
