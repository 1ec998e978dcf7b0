import {
  defaultNick,
  type Identity,
  loadIdentity,
  PassphraseError,
  TechnocoreClient,
} from "../client/internal.ts";
import type { Input } from "./flags.ts";
import { httpFetch } from "./http-fetch.ts";
import { askSecret } from "./stdin.ts";

/** Someone is waiting at a prompt, so a missing server is reported in under two seconds. */
const RETRY_BASE_MS = 200;

export function connect({ url }: Input, identity?: Identity): TechnocoreClient {
  return new TechnocoreClient({ baseUrl: url, identity, fetchImpl: httpFetch, retryBaseMs: RETRY_BASE_MS });
}

export async function identityOf({ key, state }: Input): Promise<Identity> {
  const files = { keyFile: key, nonceFile: state };
  try {
    return loadIdentity(files);
  } catch (error) {
    if (!(error instanceof PassphraseError) || !process.stdin.isTTY) throw error;
    return loadIdentity({ ...files, passphrase: await askSecret("Passphrase for the key file: ") });
  }
}

export async function connectSigned(input: Input): Promise<TechnocoreClient> {
  return connect(input, await identityOf(input));
}

export function nickOf({ nick }: Input): string {
  return nick ?? defaultNick();
}

export function roomOf({ room, args: [argument] }: Input): string {
  const name = room ?? argument;
  if (name === undefined) throw new Error("the room is missing. Name it with --room <room>.");
  if (room !== undefined && argument !== undefined)
    throw new Error("there is an argument besides --room. Put quotes around a text that has spaces.");
  return name;
}
