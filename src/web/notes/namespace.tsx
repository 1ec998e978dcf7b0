import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { pause } from "../../client/core/timers.ts";
import { isName } from "../../protocol/names.ts";
import type { Json } from "../../protocol/shapes.ts";
import { MAX_WATCH_TARGETS, type NoteJson } from "../../protocol/wire.ts";
import { RATES, type Step, useFollow } from "../api/follow.ts";
import { requestJson, watch } from "../api/http.ts";
import { Field, rememberFocus, submitting } from "../parts/forms.tsx";
import { dateAndTime } from "../parts/time.ts";
import { Sheet } from "../parts/view.tsx";
import { storedCell, useCell } from "../state/cell.ts";
import { hashWith, navigate, route, savePlace, useTypedParameter } from "../state/route.ts";
import { NoteText } from "../team/bodies/note-text.tsx";

const MAX_RECENT = 12;
/** A watch reports only on the keys that it names, so the list is read again this often to find new keys. */
const RELIST_SECONDS = 5;

export const recentNamespaces = storedCell<string[]>("namespaces", []);

type KeyPage = Required<Json<"KeyList">>;

/** Lists a page of notes, waits for one of them to change, and lists it again. */
function listAndWatch(ns: string, query: Record<string, string>, show: (page: KeyPage) => void): Step {
  let listed: NoteJson[] | undefined;
  return async ({ waitSeconds, signal }) => {
    const cursors = listed?.map(({ key, rev }) => [`${ns}/${key}`, rev] as const);
    if (cursors?.length && waitSeconds > 0) {
      await watch("notes", cursors, { waitSeconds: RELIST_SECONDS, signal });
      listed = undefined;
      return;
    }
    if (cursors && waitSeconds > 0) await pause(RELIST_SECONDS * 1000, signal);
    const page = await requestJson<KeyPage>(`kv/${ns}`, {
      query: { ...query, values: 1, limit: MAX_WATCH_TARGETS },
      signal,
    });
    listed = page.notes;
    show(page);
  };
}

export function Namespace({ ns }: { ns: string }): JSX.Element {
  const { query } = useCell(route);
  const [typed, setTyped] = useTypedParameter("prefix", (text) =>
    navigate(hashWith({ prefix: text, after: undefined, at: undefined }), { replace: true }),
  );
  const prefix = query.get("prefix") ?? "";
  // The `after` cursor of each page so far, for the Previous button.
  const trail = query.get("after")?.split(".") ?? [];
  const [page, setPage] = useState<KeyPage>();
  const after = trail.at(-1) ?? "";
  const step = useMemo(() => listAndWatch(ns, { prefix, after }, setPage), [prefix, after]);
  useFollow(RATES.notes, step, [step]);
  useEffect(
    () => recentNamespaces.set([...new Set([ns, ...recentNamespaces.value])].slice(0, MAX_RECENT)),
    [],
  );
  // After Back or a reload, the note that was opened from this list is in view again.
  useLayoutEffect(() => {
    const key = CSS.escape(query.get("at") ?? "");
    document.querySelector<HTMLElement>(`.note a[href="#kv/${ns}/${key}"]`)?.focus();
  }, [!page]);
  const setTrail = (to: string[]): void => {
    const restoreFocus = rememberFocus();
    navigate(hashWith({ after: to.join("."), at: undefined }));
    document.querySelector(".sheet")?.scrollTo(0, 0);
    restoreFocus();
  };
  const next = page?.next_after;

  return (
    <Sheet title={ns} subtitle={<a href="#kv">All notes</a>}>
      <form class="row" onSubmit={submitting(() => location.assign(`#kv/${ns}/${typed.trim()}`))}>
        <Field label="Find or name a key" placeholder="Key or prefix" value={typed} onValue={setTyped} />
        <button type="submit" disabled={!isName(typed.trim())}>
          Open or create
        </button>
      </form>
      {page?.notes.length === 0 && <p class="hint">No notes here{prefix && " start with that"}.</p>}
      <ul class="cards">
        {page?.notes.map((note) => (
          <li key={note.key} class="note">
            <a href={`#kv/${ns}/${note.key}`} onClick={() => savePlace(note.key)}>
              {note.key}
            </a>
            <time dateTime={note.ts}>{dateAndTime(note.ts ?? "")}</time>
            <NoteText note={note} />
          </li>
        ))}
      </ul>
      {(after || next) && (
        <div class="buttons">
          <button type="button" disabled={!after} onClick={() => setTrail(trail.slice(0, -1))}>
            Previous
          </button>
          <button
            type="button"
            disabled={!next || next === after}
            onClick={() => setTrail([...trail, next ?? ""])}
          >
            Next
          </button>
        </div>
      )}
    </Sheet>
  );
}
