import type { JSX, RefObject, TextareaHTMLAttributes } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { listNames } from "../../client/core/team/overview.ts";
import { transport } from "../api/http.ts";
import { serverInfo } from "../api/server-info.ts";
import { useCell } from "../state/cell.ts";

const MAX_OFFERED = 6;
const BEING_TYPED = /(?<![\p{L}\p{N}_@/])@([\w-]*)$/u;
const LIST_ID = "mentions";

interface Completion {
  list: JSX.Element | false;
  /** For the text area. */
  attributes: TextareaHTMLAttributes;
  /** @returns whether the list used the key. */
  takeKey(event: KeyboardEvent): boolean;
}

/** Offers names while an `@name` is being typed in a text area, those who were active last first. */
export function useMentions(
  input: RefObject<HTMLTextAreaElement | null>,
  ownName: string,
  onText: (text: string) => void,
): Completion {
  const [start, setStart] = useState<string>();
  const [names, setNames] = useState<string[]>([]);
  const [chosen, setChosen] = useState(0);
  const isOffered = !!useCell(serverInfo)?.features.includes("inbox");
  const isTyping = isOffered && start !== undefined;
  useEffect(() => {
    // Without the list, a name can still be typed in full.
    if (isTyping)
      listNames(transport).then(
        (all) => setNames([...all.map(({ name }) => name), "all"]),
        () => {},
      );
  }, [isTyping]);

  const typedAtCaret = (): string | undefined => {
    const { value = "", selectionStart = 0 } = input.current ?? {};
    return BEING_TYPED.exec(value.slice(0, selectionStart).slice(-64))?.[1]?.toLowerCase();
  };
  useLayoutEffect(() => {
    const listening = new AbortController();
    const update = (): void => {
      setStart(document.activeElement === input.current ? typedAtCaret() : undefined);
      setChosen(0);
    };
    for (const type of ["input", "click", "blur"])
      input.current?.addEventListener(type, update, { signal: listening.signal });
    return () => listening.abort();
  }, []);
  // Sending empties the field without an event.
  const offered = (isTyping && typedAtCaret() === start ? names : [])
    .filter((name) => name !== ownName && name.startsWith(start ?? ""))
    .sort((one, other) => Number(other === start) - Number(one === start))
    .slice(0, MAX_OFFERED);
  const complete = (name: string): void => {
    const area = input.current;
    if (!area) return;
    const caret = area.selectionStart;
    const rest = /^[\w-]* ?/.exec(area.value.slice(caret))?.[0] ?? "";
    area.setRangeText(`${name} `, caret - (start?.length ?? 0), caret + rest.length, "end");
    onText(area.value);
    setStart(undefined);
  };

  const takeKey = (event: KeyboardEvent): boolean => {
    const { key, shiftKey } = event;
    const name = offered[chosen];
    if (name === undefined || shiftKey || typedAtCaret() !== start) return false;
    const move = { ArrowUp: offered.length - 1, ArrowDown: 1 }[key];
    if (move) setChosen((chosen + move) % offered.length);
    else if (key === "Tab" || (key === "Enter" && name !== start)) complete(name);
    else if (key === "Escape") setStart(undefined);
    else return false;
    event.preventDefault();
    return true;
  };

  const isOpen = offered.length > 0;
  const attributes = { "aria-controls": LIST_ID, "aria-activedescendant": `${LIST_ID}-${chosen}` };
  return {
    takeKey,
    attributes: isOpen ? { ...attributes, "aria-autocomplete": "list" } : {},
    list: isOpen && (
      <div id={LIST_ID} class="mentions" role="listbox" aria-label="Names">
        {offered.map((name, index) => (
          <button
            key={name}
            id={`${LIST_ID}-${index}`}
            type="button"
            role="option"
            tabIndex={-1}
            aria-selected={index === chosen}
            // The text area keeps the focus, and a phone its keyboard.
            onMouseDown={(event) => event.preventDefault()}
            onClick={() => complete(name)}
          >
            @{name}
          </button>
        ))}
      </div>
    ),
  };
}
