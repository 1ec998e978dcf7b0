import { defaultKeyFile, didNotePath, generateKeyFile } from "../../client/internal.ts";
import type { Input } from "../flags.ts";
import { print, printLine, printNotice } from "../output.ts";
import { publish } from "../own-note.ts";
import { connect, identityOf } from "../session.ts";

const DAY_MS = 86_400_000;

export async function keygen(input: Input): Promise<void> {
  const { key, out = key } = input;
  if (key !== undefined && key !== out)
    throw new Error("--key and --out name different files. Give one of them.");
  const keyFile = out ?? defaultKeyFile();
  const { did } = generateKeyFile(keyFile);
  await print(input, { did, keyFile, notePath: didNotePath(did) }, did);
  printNotice(`The key is in ${keyFile}. Back it up: nobody can recover it or reset it.`);
  printNotice(`"technocore register" publishes its note at ${didNotePath(did)}`);
}

export async function whoami(input: Input): Promise<void> {
  const { did } = await identityOf(input);
  await print(input, { did, notePath: didNotePath(did), server: connect(input).origin }, did);
}

export async function register(input: Input): Promise<void> {
  const { x25519, mailbox } = input;
  const published = await publish(input, (dids, previous) => dids.register({ x25519, mailbox, previous }));
  await print(input, published, `registered ${published.notePath}`);
  printNotice(`note: ${published.value}`);
}

export async function delegate(input: Input): Promise<void> {
  const { scope, days = 30 } = input;
  const [agent = ""] = input.args;
  if (scope === undefined && days > 0) throw new Error("the scope is missing. Give it with --scope.");
  const expires = new Date(days === 0 ? 0 : Date.now() + days * DAY_MS);
  await publish(input, (dids, previous) => dids.delegate(agent, { scope: scope ?? "*", expires, previous }));
  await print(
    input,
    { agent, scope, expires },
    days === 0 ? `revoked ${agent}` : `delegated ${scope} to ${agent} until ${expires.toISOString()}`,
  );
}

export async function resolve(input: Input): Promise<void> {
  const [did = ""] = input.args;
  const profile = await connect(input).dids.resolve(did);
  if (!profile)
    throw new Error(`${did} has no note on this server. Its owner can run "technocore register".`);
  await print(
    input,
    profile,
    `signed     ${profile.signed ? "yes" : "no: anyone may have written this note"}`,
  );
  if (input.json) return;
  if (profile.mailbox) await printLine(`mailbox    ${profile.mailbox}`);
  if (profile.x25519) await printLine(`x25519     ${profile.x25519}`);
  for (const { agent, scope, expires } of profile.delegations) {
    const end = new Date(Number(expires) * 1000);
    if (!(end.getTime() <= Date.now()))
      await printLine(`delegates  ${scope} to ${agent} until ${end.toJSON() ?? "the end of time"}`);
  }
}
