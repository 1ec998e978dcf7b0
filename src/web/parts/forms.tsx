import type { ComponentProps, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { explain } from "../api/explain.ts";
import { TYPING_PAUSE_MS } from "../state/route.ts";

/** The server refuses a longer search. */
const MAX_SEARCH_CHARS = 256;
export const NAME_RULE = "up to 48 of a-z, 0-9, - and _, starting with a letter or digit";

interface FieldProps
  extends Pick<ComponentProps<"input">, "placeholder" | "maxLength" | "required" | "class"> {
  label: string;
  /** Hides the label, except from screen readers. */
  bare?: boolean;
  type?: "text" | "search" | "password";
  value: string;
  onValue(value: string): void;
}

/** An input for names, keys and searches, none of which a phone should capitalise or correct. */
export function Field({ label, bare, onValue, class: className, ...input }: FieldProps): JSX.Element {
  return (
    <label class={`field ${className ?? ""}`}>
      <span class={bare ? "offscreen" : undefined}>{label}</span>
      <input
        {...(input as ComponentProps<"input">)}
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        onInput={(event) => onValue(event.currentTarget.value)}
      />
    </label>
  );
}

export function SearchField(
  props: Pick<FieldProps, "label" | "value" | "onValue" | "placeholder">,
): JSX.Element {
  return <Field bare type="search" placeholder={props.label} maxLength={MAX_SEARCH_CHARS} {...props} />;
}

export function Problem({ text }: { text: string | undefined }): JSX.Element | null {
  return text ? (
    <p class="problem" role="alert">
      {text}
    </p>
  ) : null;
}

export function submitting(action: () => unknown): (event: Event) => void {
  return (event) => {
    event.preventDefault();
    action();
  };
}

/**
 * A control loses the focus when it is disabled or removed, which sends a keyboard back to the top of the page.
 * @returns a function that then gives it back, or else to its form's first field or the view's heading.
 */
export function rememberFocus(): () => void {
  const control = document.activeElement;
  const field = control?.closest("form")?.querySelector("input, textarea");
  return () =>
    void requestAnimationFrame(() => {
      const isUsable = (element?: Element | null): boolean =>
        !!element?.isConnected && !element.matches("body, :disabled");
      const next = [document.activeElement, control, field, document.querySelector("main h1")].find(isUsable);
      (next as HTMLElement | undefined)?.focus({ preventScroll: true });
    });
}

interface Task {
  busy: boolean;
  problem: string | undefined;
  /** Does nothing while earlier work is under way. */
  run(work: () => Promise<unknown>): Promise<void>;
}

export function useTask(): Task {
  const [state, setState] = useState<Omit<Task, "run">>({ busy: false, problem: undefined });
  const isRunning = useRef(false);
  const run: Task["run"] = async (work) => {
    if (isRunning.current) return;
    isRunning.current = true;
    const restoreFocus = rememberFocus();
    setState({ busy: true, problem: undefined });
    const problem = await work().then(() => undefined, explain);
    isRunning.current = false;
    setState({ busy: false, problem });
    restoreFocus();
  };
  return { ...state, run };
}

/** The text once typing has paused, because each search costs a read. Clearing takes effect at once. */
export function useDebounced(typed: string): string {
  const [debounced, setDebounced] = useState(typed);
  useEffect(() => {
    const timer = setTimeout(() => setDebounced(typed), typed ? TYPING_PAUSE_MS : 0);
    return () => clearTimeout(timer);
  }, [typed]);
  return typed && debounced;
}
