import type { JSX } from "preact";
import { useState } from "preact/hooks";
import {
  plainHttpHost,
  savedToken,
  tabToken,
  tokenMayTravel,
  tokenToSend,
  tokenWanted,
} from "./api/token.ts";
import { Field, Problem, submitting } from "./parts/forms.tsx";

/** Other characters make `fetch` throw, which would look as if the server were down. */
const FITS_IN_A_HEADER = /^[!-~]+$/;

export function TokenPrompt(): JSX.Element {
  const [needsConsent] = useState(!tokenMayTravel());
  const [trustsNetwork, setTrustsNetwork] = useState(false);
  const [typed, setTyped] = useState(needsConsent ? savedToken.value : "");
  const [problem, setProblem] = useState(tokenToSend() && "The server did not accept that token.");
  const submit = (): void => {
    if (!FITS_IN_A_HEADER.test(typed.trim())) setProblem("A token has no spaces or accents.");
    else if (needsConsent && !trustsNetwork)
      setProblem("The token was not sent. Open this page over HTTPS, or tick the box.");
    else {
      if (needsConsent) plainHttpHost.set(location.host);
      savedToken.set(typed.trim());
      tabToken.set("");
      tokenWanted.set(false);
    }
  };
  return (
    <main class="gate">
      <h1>This server is private</h1>
      <p class="hint">Enter the access token that its operator gave you. It stays in this browser.</p>
      <form class="row" onSubmit={submitting(submit)}>
        <Field required type="password" label="Access token" value={typed} onValue={setTyped} />
        <button type="submit" class="primary">
          Continue
        </button>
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
