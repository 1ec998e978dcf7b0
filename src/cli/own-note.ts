import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Dids, didNotePath, homeFile, readTextFile } from "../client/internal.ts";
import type { Flags } from "./flags.ts";
import { connect, identityOf } from "./session.ts";

export const keyDirectory = ({ key }: Flags<"key">): string =>
  key === undefined ? homeFile("") : dirname(key);

/** Changes the identity's DID note, and saves a copy, because the note can expire or be overwritten. */
export async function publish(
  flags: Flags<"url" | "key" | "state">,
  change: (dids: Dids, previous: string | undefined) => Promise<string>,
): Promise<{ did: string; notePath: string; value: string }> {
  const identity = await identityOf(flags);
  const { did } = identity;
  const copy = join(keyDirectory(flags), "did-note.txt");
  const previous = readTextFile(copy, "saved DID note")?.trim();
  const value = await change(connect(flags, identity).dids, previous);
  // A saved note that belongs to another key is not overwritten.
  const isOurs = !previous || previous.startsWith(did);
  if (isOurs && value !== (previous || did)) {
    mkdirSync(dirname(copy), { recursive: true, mode: 0o700 });
    writeFileSync(copy, `${value}\n`, { mode: 0o600 });
  }
  return { did, notePath: didNotePath(did), value };
}
