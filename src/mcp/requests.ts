import type { Parameters, Signer } from "../client/internal.ts";
import type { Signature } from "../protocol/signing.ts";
import type { Feature } from "../protocol/wire.ts";
import type { Agent, Call } from "./agent.ts";

export const JOINED = "# lines were joined: this server keeps only one line of a text";

/** The text of `file`, if one is named. */
export async function attachedFile(
  { project, transport }: Call,
  file: string | undefined,
  path: string,
): Promise<string | undefined> {
  if (file === undefined) return undefined;
  await transport.require("bodies", "sending a file");
  if (project) return project.read(file);
  throw new Error(
    `over HTTP, these tools cannot read your files. Send it from your shell, with your token if you have one: curl --data-binary @<file> ${transport.origin}${path}/<summary>`,
  );
}

/** Returns `parameters`, or throws if one is set and the server lacks `feature` and would ignore it. */
export async function ifSupported<Given extends Parameters>(
  { transport }: Agent,
  feature: Feature,
  parameters: Given,
): Promise<Given> {
  const used = Object.keys(parameters).filter(
    (key) => parameters[key] !== undefined && parameters[key] !== false,
  );
  if (used.length > 0) await transport.require(feature, used.join(" and "));
  return parameters;
}

/**
 * Returns the caller's own signature if there is one, or else the configured key.
 * @param payload gives the string to sign, for a caller who has neither.
 */
export function chooseSigner(
  { identity }: Agent,
  { did, sig, nonce }: { [Part in keyof Signature]?: string | undefined },
  payload: (nonce: string) => string,
): Signer {
  if (did !== undefined && sig !== undefined && nonce !== undefined) return { did, sig, nonce };
  if ((did ?? sig ?? nonce) !== undefined) {
    throw new Error(
      "did, sig and nonce go together. Give all three, or none to sign with the configured key.",
    );
  }
  if (identity) return identity;
  const suggested = String(Date.now());
  throw new Error(
    `${NO_IDENTITY} Or sign elsewhere, and call again with did, sig (base64url) and nonce ${suggested}. Sign exactly this, in UTF-8:\n${payload(suggested)}`,
  );
}

const NO_IDENTITY =
  'no signing identity. Start "technocore mcp" with --key <file>, or set TECHNOCORE_SIGNING_KEY.';

export function requireIdentity({ identity }: Agent): Signer {
  if (!identity) throw new Error(NO_IDENTITY);
  return identity;
}
