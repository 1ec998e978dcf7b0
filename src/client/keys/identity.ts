import type { KeyObject } from "node:crypto";
import { dirname } from "node:path";
import { privateKeyFromBytes, publicDidForPrivateKey, signPayload } from "../../ed25519/keys.ts";
import { TechnocoreError } from "../core/errors.ts";
import { nonceAfter, type SigningKey } from "../core/nonces.ts";
import { parseSeed } from "../core/seed.ts";
import { homeFile } from "./files.ts";
import { type KeyOptions, loadPrivateKey } from "./key-files.ts";
import { NonceManager } from "./nonces.ts";

/** Everything needed to sign. Give it to a client once, or spread it into `saySigned`. */
export interface Identity {
  did: string;
  privateKey: KeyObject;
  nonces: Pick<NonceManager, "next">;
  /** The folder of its mailbox. */
  keyDirectory?: string | undefined;
  /** The folder in which it remembers what DIDs have published. Without one, it forgets when the process ends. */
  stateDirectory?: string | undefined;
}

export interface IdentityOptions extends KeyOptions {
  /** By default `TECHNOCORE_KEY_FILE`, else `~/.flop/agent.key`. */
  keyFile?: string | undefined;
  /** By default `TECHNOCORE_NONCE_STATE`, else `~/.flop/nonces.json`. */
  nonceFile?: string | undefined;
}

export const defaultKeyFile = (): string => process.env.TECHNOCORE_KEY_FILE || homeFile("agent.key");
export const defaultNonceFile = (): string => process.env.TECHNOCORE_NONCE_STATE || homeFile("nonces.json");

/** @example const client = new TechnocoreClient({ identity: loadIdentity() }); */
export function loadIdentity(options: IdentityOptions = {}): Identity {
  const privateKey = loadPrivateKey(options.keyFile ?? defaultKeyFile(), options);
  const nonceFile = options.nonceFile ?? defaultNonceFile();
  return {
    did: publicDidForPrivateKey(privateKey),
    privateKey,
    nonces: new NonceManager(nonceFile),
    keyDirectory: options.keyFile === undefined ? homeFile("") : dirname(options.keyFile),
    stateDirectory: dirname(nonceFile),
  };
}

/**
 * For a key that comes from the environment, where there may be no disk to write to.
 * @param source names the seed in errors.
 * @param nonceFile without one, nonces rise with the clock, in this process alone.
 */
export function identityFromSeed(seed: string, source: string, nonceFile: string | undefined): Identity {
  const bytes = parseSeed(seed);
  if (!bytes)
    throw new TechnocoreError(`${source} must be a 32-byte Ed25519 seed, as 64 hex digits or base64url.`);
  const privateKey = privateKeyFromBytes(bytes);
  let last = "0";
  const next = (_scope: string, above?: string): string => {
    last = nonceAfter([last, above]);
    return last;
  };
  return {
    did: publicDidForPrivateKey(privateKey),
    privateKey,
    nonces: nonceFile ? new NonceManager(nonceFile) : { next },
    stateDirectory: nonceFile && dirname(nonceFile),
  };
}

/** An identity as the core signs with it. `scope` chooses the nonce counter. */
export function signingKeyOf({ did, privateKey, nonces }: Identity, scope: string): SigningKey {
  return {
    did,
    sign: (payload) => signPayload(privateKey, payload),
    nextNonce: (above) => nonces.next(scope, above),
  };
}
