import type { KeyObject } from "node:crypto";
import { createHash, createPrivateKey, createPublicKey } from "node:crypto";
import sodium from "sodium-native";
import { didFromRawPublicKey } from "../../src/protocol/did.ts";
import { times } from "./sequences.ts";

export type Signer = { did: string; privateKey: KeyObject; publicKey: KeyObject };

const SIGNER_COUNT = 2000;

/** What precedes the 32-byte seed in the PKCS #8 form of an Ed25519 key (RFC 8410). */
const PKCS8_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");

let made: Signer[] | undefined;

function makeSigner(index: number): Signer {
  const seed = createHash("sha256").update(`benchmark signer ${index}`).digest();
  const key = Buffer.concat([PKCS8_PREFIX, seed]);
  const privateKey = createPrivateKey({ key, format: "der", type: "pkcs8" });
  const publicKey = createPublicKey(privateKey);
  const did = didFromRawPublicKey(Buffer.from(publicKey.export({ format: "jwk" }).x as string, "base64url"));
  return { did, privateKey, publicKey };
}

/** The same keys in every run, made on first use. */
export function signers(): Signer[] {
  made ??= times(SIGNER_COUNT, makeSigner);
  return made;
}

/** `node:crypto` makes keys too slowly to keep ahead of the server. */
export function signWithNewKey(payload: string): { did: string; sig: string } {
  const publicKey = Buffer.alloc(sodium.crypto_sign_PUBLICKEYBYTES);
  const secretKey = Buffer.alloc(sodium.crypto_sign_SECRETKEYBYTES);
  const signature = Buffer.alloc(sodium.crypto_sign_BYTES);
  sodium.crypto_sign_keypair(publicKey, secretKey);
  sodium.crypto_sign_detached(signature, Buffer.from(payload), secretKey);
  return { did: didFromRawPublicKey(publicKey), sig: signature.toString("base64url") };
}
