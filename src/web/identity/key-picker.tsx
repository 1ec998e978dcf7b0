import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Bytes } from "../../client/core/seed.ts";
import { Copyable } from "../parts/copy.tsx";
import { Field, Problem, submitting, useTask } from "../parts/forms.tsx";
import { adoptSeed } from "./current.ts";
import { randomBytes, toHex } from "./ed25519.ts";
import { isEncrypted, seedFromKeyFile } from "./key-file.ts";
import { seedFromNewPasskey, seedFromPasskey, whyNoPasskeys } from "./passkey.ts";

export function KeyPicker(): JSX.Element {
  const [typed, setTyped] = useState("");
  const [passphrase, setPassphrase] = useState("");
  const [generated, setGenerated] = useState("");
  const [keep, setKeep] = useState(false);
  const { busy, problem, run } = useTask();
  const adopt = (source: () => Bytes | Promise<Bytes>): Promise<void> =>
    run(async () => adoptSeed(await source(), keep));
  const typedSeed = (): Promise<Bytes> => seedFromKeyFile(typed, passphrase);
  const generate = (): void => {
    const seed = toHex(randomBytes(32));
    setGenerated(seed);
    setTyped(seed);
  };
  const noPasskeys = whyNoPasskeys();
  return (
    <>
      <p>
        Anyone can post under any nick. A key proves that a message is yours, and lets you vouch for your
        agents. It never leaves this browser.
      </p>
      <label class="choice">
        <input type="checkbox" checked={keep} onChange={() => setKeep(!keep)} />
        Remember the key on this device
      </label>
      <Problem text={problem} />
      <h2>With a passkey</h2>
      <p class="hint">
        {noPasskeys ?? "One passkey gives the same key on all your devices, with nothing to write down."}
      </p>
      <div class="buttons">
        <button
          type="button"
          class="primary"
          disabled={busy || !!noPasskeys}
          onClick={() => adopt(seedFromPasskey)}
        >
          Use my passkey
        </button>
        <button type="button" disabled={busy || !!noPasskeys} onClick={() => adopt(seedFromNewPasskey)}>
          Create a passkey
        </button>
      </div>
      <h2>With a seed</h2>
      <form class="row" onSubmit={submitting(() => adopt(typedSeed))}>
        <Field
          required
          class="wide"
          type="password"
          label="Seed"
          placeholder="64 hex digits, or the text of a key file"
          value={typed}
          onValue={setTyped}
        />
        {isEncrypted(typed) && (
          <Field class="wide" type="password" label="Passphrase" value={passphrase} onValue={setPassphrase} />
        )}
        <button type="submit" disabled={busy}>
          Use this seed
        </button>
        <button type="button" onClick={generate}>
          Generate one
        </button>
      </form>
      {generated && generated === typed && (
        <>
          <p>Save this seed before you use it. It is the only way to get this key back.</p>
          <Copyable text={generated} what="the seed" />
        </>
      )}
    </>
  );
}
