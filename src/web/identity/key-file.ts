import { type Bytes, fromBase64, parseSeed } from "../../client/core/seed.ts";
import { parseObject } from "../../protocol/json.ts";
import { identityFromSeed, PKCS8_PREFIX, toHex, utf8 } from "./ed25519.ts";

const ENCRYPTED_PEM = /-----BEGIN ENCRYPTED PRIVATE KEY-----([^-]*)-----END/;

// The object identifiers of RFC 8018, appendices A.2, B.1 and B.2.5, in hex.
const PBKDF2 = "2a864886f70d01050c";
const HASHES: Record<string, string> = { "2a864886f70d0209": "SHA-256", "2a864886f70d020b": "SHA-512" };
const AES_CBC_BITS: Record<string, number> = { "608648016503040102": 128, "60864801650304012a": 256 };

export const isEncrypted = (text: string): boolean => ENCRYPTED_PEM.test(text);

/** The seed in any key file that the command line loads. */
export async function seedFromKeyFile(text: string, passphrase: string): Promise<Bytes> {
  const encrypted = ENCRYPTED_PEM.exec(text)?.[1];
  if (encrypted !== undefined) return decrypt(encrypted, passphrase);
  const json = parseObject(text.trim());
  const seed = parseSeed(String(json ? json.private_key_hex : text));
  if (!seed)
    throw new Error("A seed is 64 hex digits, 32 bytes in base64, or a key file in PEM or JSON form.");
  if (json?.did !== undefined && json.did !== (await identityFromSeed(seed)).did)
    throw new Error("The did in this file does not match its key, so one of them is damaged.");
  return seed;
}

/** The contents of DER's primitive values in order, with all sequences opened. */
function flatten(der: Bytes): Bytes[] {
  const values: Bytes[] = [];
  for (let at = 0; at < der.length; ) {
    const [tag, first = 0] = der.subarray(at);
    const start = at + 2 + (first < 0x80 ? 0 : first - 0x80);
    const length = first < 0x80 ? first : toNumber(der.subarray(at + 2, start));
    at = tag === 0x30 ? start : start + length;
    if (tag !== 0x30) values.push(der.slice(start, at));
  }
  return values;
}

const toNumber = (bytes: Bytes): number => bytes.reduce((sum, byte) => sum * 256 + byte, 0);

/** Opens a PKCS#8 key that is encrypted with PBES2, as OpenSSL, Node and Python write it. */
async function decrypt(base64: string, passphrase: string): Promise<Bytes> {
  const values = flatten(fromBase64(base64));
  const ids = values.map(toHex);
  const [, , salt, iterations] = values;
  const [iv, data] = values.slice(-2);
  const length = AES_CBC_BITS[ids.at(-3) ?? ""];
  // Where no hash is named, it is SHA-1.
  const hash = HASHES[ids.at(-5) ?? ""] ?? "SHA-1";
  if (ids[1] !== PBKDF2 || !length || !salt || !iterations || !data)
    throw new Error('A browser cannot decrypt this key. Paste what "openssl pkey -in <file>" prints.');
  const { subtle } = crypto;
  const secret = await subtle.importKey("raw", utf8(passphrase), "PBKDF2", false, ["deriveKey"]);
  const derivation = { name: "PBKDF2", salt, iterations: toNumber(iterations), hash };
  const key = await subtle.deriveKey(derivation, secret, { name: "AES-CBC", length }, false, ["decrypt"]);
  const pkcs8 = new Uint8Array(await subtle.decrypt({ name: "AES-CBC", iv }, key, data).catch(() => []));
  if (toHex(pkcs8.slice(0, -32)) !== PKCS8_PREFIX)
    throw new Error("The passphrase is wrong, or this is not an Ed25519 key.");
  return pkcs8.slice(-32);
}
