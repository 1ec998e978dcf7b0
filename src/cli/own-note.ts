import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Dids, didNotePath, homeFile, readTextFile } from "../client/internal.ts";
import type { Flags } from "./flags.ts";
import { connect, identityOf } from "./session.ts";

/** An identity's other files lie beside the key that --key names, and otherwise where the library looks. */
export const keyDirectory = ({ key }: Flags<"key">): string =>
  key === undefined ? homeFile("") : dirname(key);

/** Changes the identity's DID note, and keeps a copy: the server's expires, and anyone may overwrite an unsigned one. */
export async function publish(
  flags: Flags<"url" | "key" | "state">,
  change: (dids: Dids, previous: string | undefined) => Promise<string>,
): Promise<{ did: string; notePath: string; value: string }> {
  const identity = await identityOf(flags);
  const { did } = identity;
  const copy = join(keyDirectory(flags), "did-note.txt");
  const previous = readTextFile(copy, "saved DID note")?.trim();
  const value = await change(connect(flags, identity).dids, previous);
  // The copy of another key in the same directory is left alone.
  const isOurs = !previous || previous.startsWith(did);
  if (isOurs && value !== (previous || did)) {
    mkdirSync(dirname(copy), { recursive: true, mode: 0o700 });
    writeFileSync(copy, `${value}\n`, { mode: 0o600 });
  }
  return { did, notePath: didNotePath(did), value };
}
