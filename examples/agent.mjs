// The identity and client that register.mjs and checkin.mjs share.
// TECHNOCORE_BASE_URL and nonce.json are what the examples of technocore-ts use, so that a job that was
// set up for those goes on working. Otherwise TECHNOCORE_URL names the server.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { loadIdentity, savedNoteFile, TechnocoreClient } from "technocore";

const { FLOP_DIR, TECHNOCORE_NONCE_STATE, TECHNOCORE_BASE_URL } = process.env;

const directory = FLOP_DIR || join(homedir(), ".flop");
export const identity = loadIdentity({ nonceFile: TECHNOCORE_NONCE_STATE || join(directory, "nonce.json") });
export const client = new TechnocoreClient({ baseUrl: TECHNOCORE_BASE_URL || undefined, identity });

/** Publishes the DID note, and keeps a copy from which it can be restored after it has expired. */
export async function register(address = {}) {
  const copy = savedNoteFile(directory, identity.did);
  const previous = existsSync(copy) ? readFileSync(copy, "utf8") : undefined;
  const value = await client.dids.register({ ...address, previous });
  mkdirSync(dirname(copy), { recursive: true, mode: 0o700 });
  writeFileSync(copy, `${value}\n`, { mode: 0o600 });
}
