import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Delegation } from "../../protocol/did-note.ts";
import { formatDuration } from "../../protocol/units.ts";
import { RATES, useFollow } from "../api/follow.ts";
import { Field, Problem, submitting, useTask } from "../parts/forms.tsx";
import { dateAndTime } from "../parts/time.ts";
import { delegate, expiryWarning, publish, readOwnRecords } from "./delegations.ts";
import type { Identity } from "./ed25519.ts";

const DAY_SECONDS = 86_400;
const LIFETIMES_SECONDS = [3600, ...[1, 7, 30, 365].map((days) => days * DAY_SECONDS)];
/** The expiry that revokes. It is in the past however wrong a reader's clock is. */
const REVOKED = "0";

function describeTerms({ scope, expires }: Delegation): string {
  const where = scope === "*" ? "Everywhere" : scope.replace(/^r:/, "Room ").replace(/^kv:/, "Notes in ");
  if (expires === REVOKED) return `${where}, revoked`;
  const endMs = Number(expires) * 1000;
  return `${where}, ${endMs > Date.now() ? "until" : "ended"} ${dateAndTime(endMs)}`;
}

export function DelegationList({ root }: { root: Identity }): JSX.Element {
  const [delegations, setDelegations] = useState<Delegation[]>();
  const [agent, setAgent] = useState("");
  const [scope, setScope] = useState("*");
  const [lifetime, setLifetime] = useState(7 * DAY_SECONDS);
  const { busy, problem, run } = useTask();
  const [state, setState] = useState<"retired" | "expired">();
  const [warning, setWarning] = useState<string>();
  useFollow(RATES.notes, async () => {
    const records = await readOwnRecords(root.did);
    setState(records.retirements[0] ? "retired" : records.hasExpired ? "expired" : undefined);
    setDelegations((issued) => issued ?? records.delegations);
    return "done";
  }, []);
  useEffect(() => void expiryWarning(delegations ?? []).then(setWarning), [delegations]);
  const show = (published: Delegation[]): void => {
    setDelegations(published);
    setState(undefined);
  };
  const issue = async (): Promise<void> => {
    const expires = String(Math.floor(Date.now() / 1000) + lifetime);
    show(await delegate(root, { agent: agent.trim(), scope: scope.trim(), expires }));
    setAgent("");
  };
  const revoke = async (delegation: Delegation): Promise<void> =>
    show(await delegate(root, { ...delegation, expires: REVOKED }));
  const notice =
    state === "expired" ? "The server has deleted your idle DID note, so none of these counts now." : warning;

  if (state === "retired")
    return <Problem text="This key is retired, so it can delegate nothing. Make a new one." />;
  return (
    <>
      <h2>Delegations</h2>
      <p class="hint">
        A delegation is your signed, public word that an agent's key acts for you: everywhere (<code>*</code>
        ), in a room (<code>r:lobby</code>) or in a namespace (<code>kv:plans</code>). Readers check it; the
        server grants nothing for it.
      </p>
      <form class="row" onSubmit={submitting(() => run(issue))}>
        <Field
          required
          class="wide"
          label="Agent's DID"
          placeholder="did:key:z6Mk…"
          value={agent}
          onValue={setAgent}
        />
        <Field required label="Scope" value={scope} onValue={setScope} />
        <label class="field">
          <span>Valid for</span>
          <select value={lifetime} onChange={(event) => setLifetime(Number(event.currentTarget.value))}>
            {LIFETIMES_SECONDS.map((seconds) => (
              <option key={seconds} value={seconds}>
                {formatDuration(seconds)}
              </option>
            ))}
          </select>
        </label>
        <button type="submit" class="primary" disabled={busy}>
          Delegate
        </button>
      </form>
      <Problem text={problem} />
      {notice && (
        <p class="hint" role="status">
          {notice} To keep your delegations, refresh the note here, or run <code>technocore register</code>{" "}
          daily.{" "}
          <button type="button" disabled={busy} onClick={() => run(async () => show(await publish(root)))}>
            Refresh the note
          </button>
        </p>
      )}
      <ul class="cards">
        {delegations?.map((each) => (
          <li key={each.agent}>
            <div>
              <code>{each.agent}</code>
              <p class="hint">{describeTerms(each)}</p>
            </div>
            {Number(each.expires) * 1000 > Date.now() && (
              <button type="button" class="danger" disabled={busy} onClick={() => run(() => revoke(each))}>
                Revoke
              </button>
            )}
          </li>
        ))}
      </ul>
    </>
  );
}
