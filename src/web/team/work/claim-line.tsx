import type { ComponentChildren, JSX } from "preact";
import type { Claim } from "../../../client/core/team/claims.ts";
import type { Json } from "../../../protocol/shapes.ts";
import { escapeInvisible, shorten } from "../../../protocol/text.ts";
import { formatAge } from "../../../protocol/units.ts";
import { requestJson } from "../../api/http.ts";
import { serverInfo } from "../../api/server-info.ts";
import { Problem, useTask } from "../../parts/forms.tsx";
import { showToast } from "../../parts/status.tsx";
import { dateAndTime } from "../../parts/time.ts";
import { useWriter } from "../../posting/writer.ts";
import { useCell } from "../../state/cell.ts";

const ASKED_CHARS = 200;

/** The button that had the focus is about to go, and the view's heading is the nearest thing that stays. */
export const focusHeading = (): void => document.querySelector<HTMLElement>("main h1")?.focus();

interface Props {
  ns: string;
  claim: Claim;
  onFreed(): void;
  children: ComponentChildren;
}

/** What is held and for how long, with the button that frees it. */
export function ClaimLine({ ns, claim, onFreed, children }: Props): JSX.Element {
  const { name, path, rev, expires } = claim;
  const { nick } = useWriter();
  const { busy, problem, run } = useTask();
  const shown = shorten(escapeInvisible(path), ASKED_CHARS);
  const free = async (): Promise<void> => {
    const request = { query: { path, rev }, body: {} };
    const { claims } = await requestJson<Json<"Claims">>(
      `claims/${ns}/revoke/${encodeURIComponent(nick)}`,
      request,
    );
    showToast(claims.length > 0 ? `Freed. ${name} has been told.` : "That claim had already ended.");
    focusHeading();
    onFreed();
  };
  const ask = (): unknown =>
    confirm(`Free ${shown}? ${name} is told, but may still be working on it when another takes it.`) &&
    run(free);
  return (
    <div class="claim">
      <span>{children}</span>
      <time dateTime={expires} title={`Until ${dateAndTime(expires)}`}>
        {formatAge(Math.max(0, Date.parse(expires) - Date.now()) / 1000)} left
      </time>
      {!useCell(serverInfo)?.isReadOnly && (
        <button type="button" aria-label={`Free ${shown}`} aria-busy={busy} onClick={ask}>
          Free
        </button>
      )}
      <Problem text={problem} />
    </div>
  );
}
