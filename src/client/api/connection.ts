import { parseRefusalText } from "../compat/python-server.ts";
import { TechnocoreError } from "../core/errors.ts";
import { type RequestOptions, Transport } from "../core/transport.ts";
import type { Identity } from "../keys/identity.ts";
import { type AddressOptions, resolveAddress } from "./server-address.ts";

/** The state that the parts of a client share. */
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

export type TransportOptions = AddressOptions & RequestOptions;

/** Takes its default address from the environment, and understands a Python server's refusals. */
export class NodeTransport extends Transport {
  constructor(options: TransportOptions) {
    const { origin, token } = resolveAddress(options);
    super({ ...options, origin, token: () => token, parseRefusal: parseRefusalText });
  }
}
