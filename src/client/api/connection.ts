import { TechnocoreError } from "../core/errors.ts";
import type { Transport } from "../core/transport.ts";
import type { Identity } from "../keys/identity.ts";

/** What the parts of a client share. */
export interface Connection {
  transport: Transport;
  identity: Identity | undefined;
}

export function signerOf({ identity }: Connection): Identity {
  if (!identity)
    throw new TechnocoreError(
      "this must be signed. Give the client a key: new TechnocoreClient({ identity: loadIdentity() }).",
    );
  return identity;
}
