import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { acceptsToken } from "./api/http.ts";
import {
  plainHttpHost,
  refusedTokens,
  savedToken,
  tabToken,
  tokenMayTravel,
  tokenWanted,
} from "./api/token.ts";
import { Field, Problem, submitting, useTask } from "./parts/forms.tsx";

/** Other characters make `fetch` throw, which would look as if the server were down. */
const FITS_IN_A_HEADER = /^[!-~]+$/;

export function TokenPrompt(): JSX.Element {
  const [needsConsent] = useState(!tokenMayTravel());
  const [trustsNetwork, setTrustsNetwork] = useState(false);
  const [typed, setTyped] = useState(needsConsent ? savedToken.value : "");
  const { problem, run } = useTask();
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => form.current?.querySelector("input")?.select(), [problem]);
  const submit = async (): Promise<void> => {
    const token = typed.trim();
    if (!FITS_IN_A_HEADER.test(token)) throw new Error("A token has no spaces or accents.");
    if (needsConsent && !trustsNetwork)
      throw new Error("The token was not sent. Open this page over HTTPS, or tick the box.");
    if (!(await acceptsToken(token))) throw new Error("The server did not accept that token.");
    if (needsConsent) plainHttpHost.set(location.host);
    savedToken.set(token);
    tabToken.set("");
    refusedTokens.set([]);
    tokenWanted.set(undefined);
  };
  const isNeeded = tokenWanted.value === "needed";
  return (
    <main class="gate">
      <h1>{isNeeded ? "This server is private" : "Use another token"}</h1>
      <p class="hint">
        {refusedTokens.value.length > 0 && "It does not accept the token that this browser has. "}
        Enter the access token that its operator gave you. It stays in this browser.
      </p>
      <form ref={form} class="row" onSubmit={submitting(() => run(submit))}>
        <Field required type="password" label="Access token" value={typed} onValue={setTyped} />
        <button type="submit" class="primary">
          Continue
        </button>
        {!isNeeded && (
          <button type="button" onClick={() => tokenWanted.set(undefined)}>
            Cancel
          </button>
        )}
      </form>
      {needsConsent && (
        <label class="choice">
          <input type="checkbox" checked={trustsNetwork} onChange={() => setTrustsNetwork(!trustsNetwork)} />
          This page is on plain HTTP, so anyone on the way can read the token. I trust this network.
        </label>
      )}
      <Problem text={problem} />
    </main>
  );
}
