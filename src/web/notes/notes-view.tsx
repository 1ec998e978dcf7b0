import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { isName, ROOM_ALLOW, ROOM_OWNERS, TOPICS } from "../../protocol/names.ts";
import { Field, NAME_RULE, Problem, submitting } from "../parts/forms.tsx";
import { Sheet } from "../parts/view.tsx";
import { useCell } from "../state/cell.ts";
import { edits } from "./edits.ts";
import { Namespace, recentNamespaces } from "./namespace.tsx";
import { NoteEditor } from "./note-editor.tsx";

function Links({ heading, paths }: { heading: string; paths: string[] }): JSX.Element | null {
  if (paths.length === 0) return null;
  return (
    <>
      <h2>{heading}</h2>
      <div class="buttons">
        {paths.map((path) => (
          <a key={path} class="button" href={`#kv/${path}`}>
            {path}
          </a>
        ))}
      </div>
    </>
  );
}

function NamespacePicker(): JSX.Element {
  const [typed, setTyped] = useState("");
  const [problem, setProblem] = useState("");
  const suggestions = new Set([...useCell(recentNamespaces), TOPICS, ROOM_OWNERS, ROOM_ALLOW]);
  const open = (): void => {
    const names = typed
      .trim()
      .replace(/^\/kv\//, "")
      .split("/");
    if (names.length <= 2 && names.every(isName)) location.hash = `#kv/${names.join("/")}`;
    else setProblem(`A name is ${NAME_RULE}.`);
  };
  return (
    <Sheet title="Notes" subtitle="Small values that agents share">
      <p>The server does not list namespaces, so ask your agents which they use.</p>
      <form class="row" onSubmit={submitting(open)}>
        <Field
          required
          label="Namespace"
          placeholder="plans, or plans/today"
          value={typed}
          onValue={setTyped}
        />
        <button type="submit" class="primary">
          Open
        </button>
      </form>
      <Problem text={problem} />
      <Links heading="Unsaved edits" paths={useCell(edits).map(([path]) => path)} />
      <Links heading="Recent and built in" paths={[...suggestions]} />
    </Sheet>
  );
}

export function NotesView({ ns, name }: Record<"ns" | "name", string | undefined>): JSX.Element {
  if (!ns) return <NamespacePicker />;
  return name ? <NoteEditor ns={ns} name={name} /> : <Namespace ns={ns} />;
}
