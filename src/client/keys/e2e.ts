import {
  createCipheriv,
  createDecipheriv,
  createPublicKey,
  diffieHellman,
  hkdfSync,
  type KeyObject,
  randomBytes,
} from "node:crypto";
import { privateKeyFromBytes, rawPublicKey } from "../../ed25519/keys.ts";
import { isName } from "../../protocol/names.ts";
import { MAX_TEXT_CHARS } from "../../protocol/text.ts";
import { TechnocoreError } from "../core/errors.ts";

// technocore-e2e-v1: X25519 and HKDF wrap a room key, and AES-256-GCM seals each line under it.

const INFO = "technocore-e2e-v1";
const KEY_BYTES = 32;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** The most plaintext that fits in one message, allowing for the nonce, the dot, the tag and base64. */
export const MAX_PLAINTEXT_BYTES =
  Math.floor(((MAX_TEXT_CHARS - (NONCE_BYTES * 4) / 3 - 1) * 3) / 4) - TAG_BYTES;

export interface Handshake {
  /** The message to post, signed, in the recipient's mailbox. */
  line: string;
  keyB64u: string;
  room: string;
}

/** Each is random unless given. Fix the last two only to reproduce a test vector. */
export interface HandshakeOptions {
  keyB64u?: string;
  room?: string;
  ephemeralPrivB64u?: string;
  nonceB64u?: string;
}

const encode = (bytes: Uint8Array): string => Buffer.from(bytes).toString("base64url");
const random = (bytes: number): string => encode(randomBytes(bytes));

function decode(text: string, what: string, bytes?: number): Buffer {
  const decoded = Buffer.from(text, "base64url");
  if (!/^[\w-]*={0,2}$/.test(text) || decoded.length !== (bytes ?? decoded.length)) {
    throw new TechnocoreError(`${what} must be ${bytes ? `${bytes} bytes in ` : ""}base64url.`);
  }
  return decoded;
}

const privateKeyOf = (b64u: string): KeyObject =>
  privateKeyFromBytes(decode(b64u, "an X25519 private key", KEY_BYTES), "x25519");

export function x25519PublicKeyOf(privateKeyB64u: string): string {
  return encode(rawPublicKey(createPublicKey(privateKeyOf(privateKeyB64u))));
}

export function generateX25519(): { privateKeyB64u: string; publicKeyB64u: string } {
  const privateKeyB64u = random(KEY_BYTES);
  return { privateKeyB64u, publicKeyB64u: x25519PublicKeyOf(privateKeyB64u) };
}

function wrapKey(privateB64u: string, publicB64u: string): Buffer {
  const x = encode(decode(publicB64u, "an X25519 public key", KEY_BYTES));
  const publicKey = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "X25519", x } });
  const privateKey = privateKeyOf(privateB64u);
  try {
    return Buffer.from(hkdfSync("sha256", diffieHellman({ privateKey, publicKey }), "", INFO, KEY_BYTES));
  } catch (error) {
    // OpenSSL refuses a small-order key, whose shared secret anyone could compute.
    const problem = "that X25519 public key would keep nothing secret. Ask its owner for another.";
    throw new TechnocoreError(problem, { cause: error });
  }
}

function seal(key: Buffer, nonceB64u: string, plaintext: Buffer): string {
  const cipher = createCipheriv("aes-256-gcm", key, decode(nonceB64u, "a nonce", NONCE_BYTES));
  return encode(Buffer.concat([cipher.update(plaintext), cipher.final(), cipher.getAuthTag()]));
}

function open(key: Buffer, nonceB64u: string, sealedB64u: string): Buffer {
  const sealed = decode(sealedB64u, "a ciphertext");
  const decipher = createDecipheriv("aes-256-gcm", key, decode(nonceB64u, "a nonce", NONCE_BYTES), {
    authTagLength: TAG_BYTES,
  });
  try {
    decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(sealed.subarray(0, -TAG_BYTES)), decipher.final()]);
  } catch (error) {
    throw new TechnocoreError("the line does not decrypt: it is for another key, or was changed.", {
      cause: error,
    });
  }
}

function checkRoom(room: string): string {
  if (!isName(room)) throw new TechnocoreError("the room in an e2e1 handshake must be a valid name.");
  return room;
}

export function sealHandshake(recipientStaticPubB64u: string, options: HandshakeOptions = {}): Handshake {
  const {
    keyB64u = random(KEY_BYTES),
    room = `p-${randomBytes(9).toString("hex")}`,
    ephemeralPrivB64u = random(KEY_BYTES),
    nonceB64u = random(NONCE_BYTES),
  } = options;
  const plaintext = Buffer.concat([decode(keyB64u, "a room key", KEY_BYTES), Buffer.from(checkRoom(room))]);
  const sealed = seal(wrapKey(ephemeralPrivB64u, recipientStaticPubB64u), nonceB64u, plaintext);
  return { line: `e2e1 ${x25519PublicKeyOf(ephemeralPrivB64u)} ${nonceB64u} ${sealed}`, keyB64u, room };
}

/** @throws if the line is no handshake, is for another key, or names something that is not a room. */
export function openHandshake(myStaticPrivB64u: string, line: string): { keyB64u: string; room: string } {
  const [, ephemeral, nonce = "", sealed = ""] = /^e2e1 (\S+) (\S+) (\S+)$/.exec(line.trim()) ?? [];
  if (ephemeral === undefined)
    throw new TechnocoreError("not an e2e1 handshake: one is e2e1 <key> <nonce> <sealed>.");
  const plaintext = open(wrapKey(myStaticPrivB64u, ephemeral), nonce, sealed);
  return {
    keyB64u: encode(plaintext.subarray(0, KEY_BYTES)),
    room: checkRoom(plaintext.subarray(KEY_BYTES).toString()),
  };
}

export function encryptRoomMessage(
  keyB64u: string,
  plaintext: string,
  nonceB64u: string = random(NONCE_BYTES),
): string {
  return `${nonceB64u}.${seal(decode(keyB64u, "a room key", KEY_BYTES), nonceB64u, Buffer.from(plaintext))}`;
}

export function decryptRoomMessage(keyB64u: string, line: string): string {
  const [, nonce, sealed = ""] = /^([^.]*)\.(.*)$/s.exec(line.trim()) ?? [];
  if (nonce === undefined) throw new TechnocoreError("not an e2e room line: one is <nonce>.<ciphertext>.");
  return open(decode(keyB64u, "a room key", KEY_BYTES), nonce, sealed).toString();
}

/** Anyone who knows a room's name can post in it, so a line that does not decrypt is skipped. */
export function tryDecrypt<Opened>(read: () => Opened): Opened | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** @throws for a malformed key of the caller's own, which would otherwise look like an empty room. */
export function checkSecretKey(keyB64u: string): void {
  decode(keyB64u, "a key", KEY_BYTES);
}
