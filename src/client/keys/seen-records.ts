import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { didFingerprint } from "../../ed25519/keys.ts";
import { type DidNote, type DidRecords, formatDidNote, parseDidNote } from "../../protocol/did-note.ts";
import { byNonce, mergeRecords } from "../core/dids/records.ts";
import { readTextFile, unlessReadOnly } from "./files.ts";
import { lockedUpdate } from "./locked-update.ts";

const MAX_DIDS = 10_000;
const MAX_DELEGATIONS = 256;
const MAX_MAIL_KEYS = 16;
const MAIL_KEYS = "mail-keys";

/**
 * The newest verified records of each DID that this client has met. Anyone can publish an old record again, and only
 * a reader who remembers the newer one can tell.
 */
export class SeenRecords {
  readonly #directory: string | undefined;
  /** Holds what could not be saved, because there is no folder or it is read-only. */
  readonly #unsaved = new Map<string, string>();

  /** @param stateDirectory gets a folder `dids`, which any number of processes may share. */
  constructor(stateDirectory?: string) {
    this.#directory = stateDirectory && join(stateDirectory, "dids");
  }

  of(did: string): DidRecords {
    return mergeRecords(...this.#copiesOf(did));
  }

  /** The X25519 keys that a DID has published from here, so that its owner does not go back to one by accident. */
  mailKeysOf(did: string): string[] {
    return this.#copiesOf(did).flatMap(({ tokens }) => tokens.get(MAIL_KEYS)?.split(",") ?? []);
  }

  /** Remembers whichever of these verified records are newer. */
  add(did: string, records: DidRecords, mailKeys: string[] = []): void {
    const format = (merged: DidRecords, addedKeys: string[]): string => {
      const delegations = merged.delegations.toSorted(byNonce).slice(-MAX_DELEGATIONS);
      const keys = [...new Set([...this.mailKeysOf(did), ...addedKeys])].slice(-MAX_MAIL_KEYS);
      const tokens = new Map(keys.length > 0 ? [[MAIL_KEYS, keys.join()]] : []);
      return `${formatDidNote({ ...merged, delegations, did, tokens })}\n`;
    };
    const updated = (): string => format(mergeRecords(records, this.of(did)), mailKeys);
    if (updated() === format(this.of(did), [])) return;

    const path = this.#pathOf(did);
    const save = (file: string): void => {
      if (!existsSync(file)) this.#makeRoom();
      lockedUpdate(file, updated);
    };
    if (path && unlessReadOnly(() => save(path))) return;
    this.#unsaved.set(did, updated());
    const [oldest = ""] = this.#unsaved.keys();
    if (this.#unsaved.size > MAX_DIDS) this.#unsaved.delete(oldest);
  }

  /** A file has the form of a DID note. */
  #copiesOf(did: string): DidNote[] {
    const path = this.#pathOf(did);
    const texts = [this.#unsaved.get(did), path && readTextFile(path, "record of a DID")];
    return texts.map((text) => parseDidNote(text ?? ""));
  }

  #pathOf(did: string): string | undefined {
    return this.#directory && join(this.#directory, `${didFingerprint(did)}.txt`);
  }

  /** At the bound, the tenth of the DIDs that have been unchanged for longest is forgotten. */
  #makeRoom(): void {
    const directory = this.#directory ?? "";
    const names = existsSync(directory) ? readdirSync(directory).filter((name) => name.endsWith(".txt")) : [];
    if (names.length < MAX_DIDS) return;
    const files = names
      .map((name) => join(directory, name))
      .map((path) => ({ path, changedAt: statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
      .sort((a, b) => a.changedAt - b.changedAt);
    for (const { path } of files.slice(0, MAX_DIDS / 10)) rmSync(path, { force: true });
  }
}
