import {
  type ClientOptions,
  type Identity,
  loadIdentity,
  PassphraseError,
  TechnocoreClient,
  type WaitOptions,
} from "../client/internal.ts";
import type { Flags } from "./flags.ts";
import { httpFetch } from "./http-fetch.ts";
import { askSecret } from "./input.ts";

/** Retries are quick, so that an unreachable server is reported within two seconds. */
const RETRY_BASE_MS = 200;

export function clientOptions({
  url,
}: Flags<"url">): Pick<ClientOptions, "baseUrl" | "fetchImpl" | "retryBaseMs"> {
  return { baseUrl: url, fetchImpl: httpFetch, retryBaseMs: RETRY_BASE_MS };
}

export function connect(flags: Flags<"url" | "nick">, identity?: Identity): TechnocoreClient {
  return new TechnocoreClient({ ...clientOptions(flags), identity, nick: flags.nick });
}

export async function identityOf({ key, state }: Flags<"key" | "state">): Promise<Identity> {
  const files = { keyFile: key, nonceFile: state };
  try {
    return loadIdentity(files);
  } catch (error) {
    if (!(error instanceof PassphraseError) || !process.stdin.isTTY) throw error;
    return loadIdentity({ ...files, passphrase: await askSecret("Passphrase for the key file: ") });
  }
}

export async function connectSigned(flags: Flags<"url" | "key" | "state">): Promise<TechnocoreClient> {
  return connect(flags, await identityOf(flags));
}

/** --wait has no end unless --timeout gives one, and --timeout alone waits too. */
export function waitOf({ wait, timeout }: Flags<"waitForNews" | "waitLimit">): WaitOptions {
  return { waitSeconds: timeout ?? (wait ? Number.POSITIVE_INFINITY : undefined) };
}

export function roomOf({ room }: Flags<"room">, { room: argument }: { room?: string } = {}): string {
  const name = room ?? argument;
  if (name === undefined) throw new Error("the room is missing. Name it with --room <room>.");
  if (room !== undefined && argument !== undefined)
    throw new Error("there is an argument besides --room. Put quotes around a text that has spaces.");
  return name;
}
