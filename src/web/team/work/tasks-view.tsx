import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { listNamespaces } from "../../../client/core/team/overview.ts";
import { ROOM_ALLOW, ROOM_NONCE, ROOM_OWNERS, TOPICS } from "../../../protocol/names.ts";
import type { NoteJson } from "../../../protocol/wire.ts";
import { transport } from "../../api/http.ts";
import { serverInfo } from "../../api/server-info.ts";
import { Problem, submitting, useTask } from "../../parts/forms.tsx";
import { showToast } from "../../parts/status.tsx";
import { Sheet } from "../../parts/view.tsx";
import { ReadOnlyNotice } from "../../posting/obstacle.tsx";
import { type Pairs, setAt, storedCell, useCell, valueAt } from "../../state/cell.ts";
import { navigate } from "../../state/route.ts";
import { NoteText } from "../bodies/note-text.tsx";
import { ClaimLine, focusHeading } from "./claim-line.tsx";
import { usePolled } from "./polled.ts";
import { addTask, boardReader, newTaskKey, reopenTask, STATES, type Task, type TaskState } from "./tasks.ts";

/** The queue that the skill teaches. */
const USUAL_QUEUE = "todo";
const NOT_QUEUES: string[] = [TOPICS, ROOM_OWNERS, ROOM_ALLOW, ROOM_NONCE];
const FIRST_SHOWN = { free: 20, held: 40, done: 10, failed: 10 };
const MORE_SHOWN = 50;
const MAX_ROWS = 8;

const lastQueue = storedCell<string>("task-queue", USUAL_QUEUE);
/** A draft gets its key when it is first sent, and keeps it until the server has answered. */
const drafts = storedCell<Pairs<{ text: string; key?: string | undefined }>>("task-drafts", []);

function AddTask({ ns, onAdded }: { ns: string; onAdded(): void }): JSX.Element {
  const { text = "", key } = valueAt(useCell(drafts), ns) ?? {};
  const { busy, problem, run } = useTask();
  const add = async (): Promise<void> => {
    const chosenKey = key ?? newTaskKey();
    setAt(drafts, ns, { text, key: chosenKey });
    const isStored = await addTask(ns, chosenKey, text);
    setAt(drafts, ns, isStored ? undefined : { text });
    onAdded();
    if (!isStored)
      throw new Error(`Your earlier text did arrive, as ${chosenKey}. Edit that, or add this one too.`);
    showToast("Added.");
  };
  const submit = submitting(() => text.trim() && run(add));
  return (
    <form class="row" onSubmit={submit}>
      <label class="field">
        <span class="offscreen">New task</span>
        <textarea
          rows={text.split("\n", MAX_ROWS).length}
          dir="auto"
          placeholder="What should be done?"
          value={text}
          readOnly={busy}
          onInput={({ currentTarget: { value } }) =>
            setAt(drafts, ns, value ? { text: value, key } : undefined)
          }
          onKeyDown={(event) =>
            event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event)
          }
        />
      </label>
      <button type="submit" class="primary">
        {busy ? "Adding…" : "Add task"}
      </button>
      <Problem text={problem} />
    </form>
  );
}

function Reopen({ note, onChange }: { note: NoteJson; onChange(): void }): JSX.Element {
  const { problem, run } = useTask();
  return (
    <>
      <button
        type="button"
        aria-label={`Reopen ${note.key}`}
        onClick={() => run(() => reopenTask(note).then(focusHeading).then(onChange))}
      >
        Reopen
      </button>
      <Problem text={problem} />
    </>
  );
}

function TaskCard({ ns, task, onChange }: { ns: string; task: Task; onChange(): void }): JSX.Element {
  const { key, note, claim, settledBy } = task;
  const isReadOnly = useCell(serverInfo)?.isReadOnly;
  return (
    <li>
      <a href={`#kv/${ns}/${key}`}>{key}</a>
      {note && <NoteText note={note} />}
      {claim && (
        <ClaimLine ns={ns} claim={claim} onFreed={onChange}>
          <b>{claim.name}</b>
        </ClaimLine>
      )}
      {settledBy && (
        <div class="claim">
          <span>
            <b>{settledBy}</b>
          </span>
          {note && !isReadOnly && <Reopen note={note} onChange={onChange} />}
        </div>
      )}
    </li>
  );
}

function QueuePicker({ ns }: { ns: string }): JSX.Element {
  const [listed = []] = usePolled(() => listNamespaces(transport));
  const queues = [...new Set([USUAL_QUEUE, ns, ...listed.filter((each) => !NOT_QUEUES.includes(each))])];
  return (
    <label class="choice">
      Queue
      <select value={ns} onChange={(event) => navigate(`#tasks/${event.currentTarget.value}`)}>
        {queues.sort().map((queue) => (
          <option key={queue}>{queue}</option>
        ))}
      </select>
    </label>
  );
}

function Columns({ ns }: { ns: string }): JSX.Element {
  const [shown, setShown] = useState<Record<TaskState, number>>(FIRST_SHOWN);
  const read = useMemo(() => boardReader(ns), []);
  const [board, refresh] = usePolled((signal) => read(shown, signal), [shown]);
  return (
    <>
      {useCell(serverInfo)?.isReadOnly ? <ReadOnlyNotice /> : <AddTask ns={ns} onAdded={refresh} />}
      {!board && <p class="hint">Loading…</p>}
      <div class="board">
        {board &&
          STATES.map((state) => (
            <section key={state} class={state} aria-label={state}>
              <h2>
                {state} <span class="hint">{board[state].count.toLocaleString()}</span>
              </h2>
              <ul>
                {board[state].first.map((task) => (
                  <TaskCard key={task.key} ns={ns} task={task} onChange={refresh} />
                ))}
              </ul>
              {board[state].count > board[state].first.length && (
                <button
                  type="button"
                  onClick={() => setShown({ ...shown, [state]: shown[state] + MORE_SHOWN })}
                >
                  More {state} tasks
                </button>
              )}
            </section>
          ))}
      </div>
    </>
  );
}

export function TasksView({ ns: named }: { ns: string | undefined }): JSX.Element {
  const ns = named ?? lastQueue.value;
  useEffect(() => {
    lastQueue.set(ns);
    if (!named) navigate(`#tasks/${ns}`, { replace: true });
  }, [named]);
  return (
    <Sheet
      title="Tasks"
      subtitle={`Tell your agents to take their tasks from ${ns}`}
      tools={<QueuePicker ns={ns} />}
    >
      <Columns key={ns} ns={ns} />
    </Sheet>
  );
}
