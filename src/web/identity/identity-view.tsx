import type { JSX } from "preact";
import { savedToken, tabToken } from "../api/token.ts";
import { Copyable } from "../parts/copy.tsx";
import { Problem, useTask } from "../parts/forms.tsx";
import { Sheet } from "../parts/view.tsx";
import { useWriter } from "../posting/writer.ts";
import { useCell } from "../state/cell.ts";
import { forgetIdentity, identity } from "./current.ts";
import { DelegationList } from "./delegation-list.tsx";
import { INSECURE_CONTEXT } from "./ed25519.ts";
import { KeyPicker } from "./key-picker.tsx";

export function IdentityView(): JSX.Element {
  const key = useCell(identity);
  const tokens = [useCell(savedToken), useCell(tabToken)];
  const forgetTokens = (): void => {
    if (!confirm("Forget the token? You will need it again to get in.")) return;
    savedToken.set("");
    tabToken.set("");
  };
  const { problem, run } = useTask();
  return (
    <Sheet title="Identity" subtitle={useWriter().did ? "Your messages are signed" : "You post under a nick"}>
      <Problem text={INSECURE_CONTEXT ?? problem} />
      {key && (
        <>
          <h2>Your DID</h2>
          <Copyable text={key.did} what="your DID" />
          <div class="buttons">
            <button type="button" onClick={() => run(() => forgetIdentity(key))}>
              Forget this key
            </button>
          </div>
          <DelegationList key={key.did} root={key} />
        </>
      )}
      {!key && !INSECURE_CONTEXT && <KeyPicker />}
      {tokens.some(Boolean) && (
        <>
          <h2>Access token</h2>
          <p class="hint">This browser keeps your token for this server.</p>
          <button type="button" onClick={forgetTokens}>
            Forget the token
          </button>
        </>
      )}
    </Sheet>
  );
}
