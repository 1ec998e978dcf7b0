import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { shortDid } from "../../protocol/did.ts";
import { countCharacters, MAX_VALUE_CHARS, sweepSingleLine } from "../../protocol/text.ts";
import type { NoteJson } from "../../protocol/wire.ts";
import { RATES, useFollow } from "../api/follow.ts";
import { readNote, watch } from "../api/http.ts";
import { Problem, submitting, useTask } from "../parts/forms.tsx";
import { showToast } from "../parts/status.tsx";
import { dateAndTime } from "../parts/time.ts";
import { Sheet } from "../parts/view.tsx";
import { Cell, type Pairs, setAt, storedCell, useCell, valueAt } from "../state/cell.ts";
import { deleteNote, replaceNote } from "./write.ts";

/** Unsaved text, and the note's revision when editing began. */
interface Edit {
  text: string;
  baseRev: number;
}

const edits = storedCell<Pairs<Edit>>("note-edits", []);

function describeNote({ value, ts = "", expires, did }: NoteJson): string {
  if (value === null) return "This note does not exist yet.";
  const signer = did ? ` by ${shortDid(did)}` : "";
  return `Written ${dateAndTime(ts)}${signer}.${expires ? ` Expires ${dateAndTime(expires)}.` : ""}`;
}

function Editor({ note, onWritten }: { note: NoteJson; onWritten(note: NoteJson): void }): JSX.Element {
  const path = `${note.ns}/${note.key}`;
  const edit = valueAt(useCell(edits), path);
  const setEdit = (to?: Edit): void => setAt(edits, path, to);
  const { busy, problem, run } = useTask();
  const text = edit?.text ?? note.value ?? "";
  const swept = sweepSingleLine(text);
  const length = countCharacters(swept);
  const isChanged = swept !== (note.value ?? "");
  const hasConflict = !!edit && edit.baseRev !== note.rev && isChanged && !busy;
  const write = (change: () => Promise<NoteJson>, done: string): Promise<void> =>
    run(async () => {
      onWritten(await change());
      setEdit();
      showToast(done);
    });
  const save = (): Promise<void> => write(() => replaceNote(note, text), "Saved.");
  const remove = (): unknown => confirm(`Delete ${path}?`) && write(() => deleteNote(note), "Deleted.");
  const cannotSave = busy || !isChanged || length === 0 || length > MAX_VALUE_CHARS;

  return (
    <form onSubmit={submitting(save)}>
      <label class="field">
        <span>Value</span>
        <textarea
          rows={7}
          dir="auto"
          value={text}
          readOnly={busy}
          onInput={(event) =>
            setEdit({ text: event.currentTarget.value, baseRev: edit && isChanged ? edit.baseRev : note.rev })
          }
        />
      </label>
      <p class="hint">
        {describeNote(note)} {length.toLocaleString()} of {MAX_VALUE_CHARS.toLocaleString()} characters; line
        breaks become spaces.
      </p>
      {hasConflict && (
        <div class="conflict" role="alert">
          <b>Someone else {note.value === null ? "deleted" : "changed"} this note while you were editing.</b>
          <p class="text" dir="auto">
            {note.value}
          </p>
          <div class="buttons">
            <button type="button" onClick={() => setEdit()}>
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
        <button type="button" disabled={!isChanged} onClick={() => setEdit()}>
          Discard changes
        </button>
        <button type="button" class="danger" disabled={busy || note.value === null} onClick={remove}>
          Delete
        </button>
      </div>
    </form>
  );
}

export function NoteEditor({ ns, name }: { ns: string; name: string }): JSX.Element {
  const latest = useMemo(() => new Cell<NoteJson | undefined>(undefined), []);
  const note = useCell(latest);
  useFollow(
    RATES.notes,
    async (turn) => {
      const known = latest.value;
      const changed = known
        ? (await watch("notes", [[`${ns}/${name}`, known.rev]], turn)).notes[0]
        : await readNote(ns, name, turn.signal);
      if (changed && latest.value === known) latest.set(changed);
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
