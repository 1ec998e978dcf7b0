export type Bytes = Uint8Array<ArrayBuffer>;

/** An unencrypted Ed25519 key. Its first 21 base64 digits are the fixed PKCS#8 header (RFC 8410, section 7). */
const PEM =
  /^-----BEGIN PRIVATE KEY-----\s*(MC4CAQAwBQYDK2VwBCIEI[A-P][A-Za-z0-9+/]{42})\s*-----END PRIVATE KEY-----$/;

export function fromHex(hex: string): Bytes {
  return Uint8Array.from(hex.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
}

/** Takes either alphabet, padded or not. */
export function fromBase64(text: string): Bytes {
  const binary = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  return Uint8Array.from(binary, (character) => character.charCodeAt(0));
}

/** The 32 bytes of a private key that is written in hex, in base64 or as a PEM. */
export function parseSeed(text: string): Bytes | undefined {
  const seed = text.trim();
  if (/^[0-9a-f]{64}$/i.test(seed)) return fromHex(seed);
  if (/^[\w+/-]{43}=?$/.test(seed)) return fromBase64(seed);
  const pkcs8 = PEM.exec(seed)?.[1];
  return pkcs8 === undefined ? undefined : fromBase64(pkcs8).slice(-32);
}
