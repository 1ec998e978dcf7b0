import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { RefusedError } from "../../client/core/errors.ts";
import { shortDid } from "../../protocol/did.ts";
import { countCharacters, MAX_VALUE_CHARS, sweepSingleLine } from "../../protocol/text.ts";
import type { NoteJson } from "../../protocol/wire.ts";
import { RATES, useFollow } from "../api/follow.ts";
import { readNote, watch } from "../api/http.ts";
import { serverInfo } from "../api/server-info.ts";
import { Problem, submitting, useTask } from "../parts/forms.tsx";
import { showToast } from "../parts/status.tsx";
import { dateAndTime } from "../parts/time.ts";
import { Sheet } from "../parts/view.tsx";
import { ReadOnlyNotice } from "../posting/obstacle.tsx";
import { Cell, setAt, useCell, valueAt } from "../state/cell.ts";
import { NoteText } from "../team/bodies/note-text.tsx";
import { type Edit, edits } from "./edits.ts";
import { deleteNote, type EditableNote, replaceNote, withBody } from "./write.ts";

function describeNote({ value, ts = "", expires, did, by }: NoteJson): string {
  if (value === null) return "This note does not exist yet.";
  const writers = [did && shortDid(did), by && `the token ${by}`].filter(Boolean);
  const signer = writers.length > 0 ? ` by ${writers.join(", with ")}` : "";
  return `Written ${dateAndTime(ts)}${signer}.${expires ? ` Expires ${dateAndTime(expires)}.` : ""}`;
}

function Editor({
  note,
  onWritten,
}: {
  note: EditableNote;
  onWritten(note: EditableNote): void;
}): JSX.Element {
  const path = `${note.ns}/${note.key}`;
  const edit = valueAt(useCell(edits), path);
  const setEdit = (to?: Edit): void => setAt(edits, path, to);
  const { busy, problem, run } = useTask();
  const { maxBodyBytes, isReadOnly } = useCell(serverInfo) ?? {};
  // A text field gives every line break as LF.
  const stored = note.text.replace(/\r\n?/g, "\n");
  const text = edit?.text ?? stored;
  const length = countCharacters(sweepSingleLine(text));
  const keepsAnyText = !!maxBodyBytes && !note.attachment;
  const isChanged = text !== stored;
  // The renewal of a lease makes a new revision with the same text, which is no conflict.
  const hasConflict = !!edit && edit.baseRev !== note.rev && edit.baseText !== stored && isChanged && !busy;
  const onTyped = (typed: string): void =>
    setEdit(
      typed === stored
        ? undefined
        : {
            baseRev: note.rev,
            baseText: stored,
            ...(hasConflict && { baseRev: edit.baseRev, baseText: edit.baseText }),
            text: typed,
          },
    );
  const write = (change: () => Promise<EditableNote>, done: string): Promise<void> =>
    run(async () => {
      onWritten(await change());
      setEdit();
      showToast(done);
    });
  const save = (): Promise<void> => write(() => replaceNote(note, text), "Saved.");
  const discard = (): Promise<void> => run(async () => setEdit());
  const remove = (): unknown => confirm(`Delete ${path}?`) && write(() => deleteNote(note), "Deleted.");
  const cannotSave =
    busy || isReadOnly || !isChanged || length === 0 || (length > MAX_VALUE_CHARS && !keepsAnyText);

  return (
    <form onSubmit={submitting(save)}>
      {isReadOnly && <ReadOnlyNotice />}
      <label class="field">
        <span>Value</span>
        <textarea
          rows={7}
          dir="auto"
          value={text}
          readOnly={busy || isReadOnly}
          onInput={(event) => onTyped(event.currentTarget.value)}
        />
      </label>
      <p class="hint">
        {describeNote(note)} {note.attachment && "A save keeps its body. "}
        {!keepsAnyText &&
          `${length.toLocaleString()} of ${MAX_VALUE_CHARS.toLocaleString()} characters; line breaks become spaces.`}
      </p>
      {hasConflict && (
        <div class="conflict" role="alert">
          <b>Someone else {note.value === null ? "deleted" : "changed"} this note while you were editing.</b>
          <p class="text" dir="auto">
            {stored}
          </p>
          <div class="buttons">
            <button type="button" onClick={discard}>
              Keep theirs
            </button>
            <button type="button" disabled={cannotSave} onClick={save}>
              Replace with mine
            </button>
          </div>
        </div>
      )}
      <Problem text={problem} />
      <div class="buttons">
        {/* Replacing has a button of its own, so that a click meant for Save can never overwrite. */}
        <button type="submit" class="primary" disabled={cannotSave || hasConflict}>
          Save
        </button>
        <button type="button" disabled={!isChanged} onClick={discard}>
          Discard changes
        </button>
        <button
          type="button"
          class="danger"
          disabled={busy || isReadOnly || note.value === null}
          onClick={remove}
        >
          Delete
        </button>
      </div>
      {note.body && <h2>With its body</h2>}
      {note.body && <NoteText note={note} />}
    </form>
  );
}

function ifRefused(error: unknown): undefined {
  if (!(error instanceof RefusedError && error.status === 404)) throw error;
}

export function NoteEditor({ ns, name }: { ns: string; name: string }): JSX.Element {
  const latest = useMemo(() => new Cell<EditableNote | undefined>(undefined), []);
  const note = useCell(latest);
  useFollow(
    RATES.notes,
    async (turn) => {
      const known = latest.value;
      const changed = known
        ? (await watch("notes", [[`${ns}/${name}`, known.rev]], turn)).notes[0]
        : await readNote(ns, name, turn.signal);
      // A note that is rewritten or deleted before its body is read is met again in the next turn.
      const whole = changed && (await withBody(changed, turn.signal).catch(ifRefused));
      if (whole && latest.value === known) latest.set(whole);
    },
    [],
  );
  return (
    <Sheet title={name} subtitle={<a href={`#kv/${ns}`}>All notes in {ns}</a>}>
      {note ? (
        <Editor note={note} onWritten={(written) => latest.set(written)} />
      ) : (
        <p class="hint">Loading…</p>
      )}
    </Sheet>
  );
}
