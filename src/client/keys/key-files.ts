import { createPrivateKey, generateKeyPairSync, type KeyObject } from "node:crypto";
import { statSync } from "node:fs";
import { didFromPublicKey, privateKeyFromBytes, publicDidForPrivateKey } from "../../ed25519/keys.ts";
import { parseObject } from "../../protocol/json.ts";
import { KeyPermissionError, PassphraseError, TechnocoreError } from "../core/errors.ts";
import { parseSeed } from "../core/seed.ts";
import { createPrivateFile, readTextFile } from "./files.ts";

// Errors here never carry a `cause`: a parser's own message can quote the key.

export interface KeyOptions {
  /** For an encrypted PEM. By default `TECHNOCORE_PASSPHRASE`, else the first line of `TECHNOCORE_PASSPHRASE_FILE`. */
  passphrase?: string | undefined;
}

type KeyType = "ed25519" | "x25519";

const PEM = /-----BEGIN ([A-Z0-9 ]+)-----([^-]*)-----END \1-----/g;

/** Makes a new Ed25519 key, in a file that only its owner can read. It never overwrites one. */
export function generateKeyFile(path: string): { did: string } {
  const { privateKey, publicKey } = generateKeyPairSync("ed25519");
  createPrivateFile(path, privateKey.export({ format: "pem", type: "pkcs8" }).toString());
  return { did: didFromPublicKey(publicKey) };
}

/**
 * Loads an Ed25519 key: PKCS#8 PEM, plain or encrypted; a seed in hex or base64url; or JSON with `private_key_hex`.
 * @throws {KeyPermissionError} if other users can read the file.
 */
export function loadPrivateKey(path: string, options: KeyOptions = {}): KeyObject {
  return loadKeyFile(path, "ed25519", options);
}

export function loadKeyFile(path: string, type: KeyType, options: KeyOptions = {}): KeyObject {
  const text = readTextFile(path, "key file");
  if (text === undefined) {
    const command = type === "ed25519" ? "technocore keygen" : "technocore mail setup";
    throw new TechnocoreError(
      `there is no key file at ${path}. Make one with "${command}", or name another.`,
    );
  }
  // Windows has no such modes, and reports every file as open to all.
  if (statSync(path).mode & 0o077 && process.platform !== "win32") {
    throw new KeyPermissionError(`other users can access the key file ${path}. Run: chmod 600 ${path}`);
  }
  const key = parsePrivateKey(text, `the key file ${path}`, type, options);
  if (key.asymmetricKeyType !== type) {
    throw new TechnocoreError(
      `${path} holds a key of type ${key.asymmetricKeyType}, and an ${type === "ed25519" ? "Ed25519" : "X25519"} key is needed.`,
    );
  }
  return key;
}

function parsePrivateKey(text: string, source: string, type: KeyType, options: KeyOptions): KeyObject {
  const blocks = [...text.matchAll(PEM)];
  const [, label, base64 = ""] = blocks.find(([, each]) => each?.endsWith("PRIVATE KEY")) ?? blocks[0] ?? [];
  if (label !== undefined) return parsePem(label, base64, source, options);

  const json = parseObject(text);
  const spelled = json ? json.private_key_hex : text;
  const seed = typeof spelled === "string" ? parseSeed(spelled) : undefined;
  if (!seed) {
    throw new TechnocoreError(
      `${source} ${whyUnreadable(text)}. It must be PKCS#8 PEM, a 32-byte seed in hex or base64url, or JSON with private_key_hex.`,
    );
  }
  const key = privateKeyFromBytes(seed, type);
  if (json?.did !== undefined && json.did !== publicDidForPrivateKey(key)) {
    throw new TechnocoreError(
      `the did in ${source} does not match its key, so one of them is damaged. Restore the file.`,
    );
  }
  return key;
}

function whyUnreadable(text: string): string {
  if (text.trim() === "") return "is empty";
  if (text.includes("-----BEGIN")) return "is a PEM that is cut short";
  return text.includes("{") && !parseObject(text) ? "is not valid JSON" : "is in no known format";
}

function parsePem(label: string, base64: string, source: string, options: KeyOptions): KeyObject {
  const isEncrypted = label === "ENCRYPTED PRIVATE KEY";
  if (label !== "PRIVATE KEY" && !isEncrypted) {
    throw new TechnocoreError(
      `${source} holds a PEM of type "${label}", and a PKCS#8 "PRIVATE KEY" is needed.`,
    );
  }
  const passphrase = isEncrypted ? (options.passphrase ?? passphraseFromEnvironment()) : undefined;
  if (isEncrypted && passphrase === undefined) {
    throw new PassphraseError(
      `${source} is encrypted. Give its passphrase in TECHNOCORE_PASSPHRASE or TECHNOCORE_PASSPHRASE_FILE.`,
    );
  }
  try {
    // Decoding the body here makes indentation, blank lines and line endings irrelevant.
    return createPrivateKey({ key: Buffer.from(base64, "base64"), format: "der", type: "pkcs8", passphrase });
  } catch {
    if (isEncrypted)
      throw new PassphraseError(`the passphrase is wrong for ${source}, or the file is damaged.`);
    throw new TechnocoreError(`${source} is a damaged PEM. Restore it from a backup.`);
  }
}

function passphraseFromEnvironment(): string | undefined {
  const { TECHNOCORE_PASSPHRASE: passphrase, TECHNOCORE_PASSPHRASE_FILE: path } = process.env;
  if (passphrase || !path) return passphrase || undefined;
  const text = readTextFile(path, "passphrase file");
  if (text === undefined)
    throw new TechnocoreError(`TECHNOCORE_PASSPHRASE_FILE names ${path}, which does not exist.`);
  return /[^\r\n]+/.exec(text)?.[0];
}
