import { comparablePath } from "../../protocol/team/paths.ts";
import { digest } from "../digest.ts";
import type { KeyRange } from "../draft.ts";

// A claim's key is `<ns>/<path>/` in lower-case ASCII. The claims below a path are then one range of keys, and
// those above it are the key's own prefixes. PostgreSQL cannot index a long key, so that ends in a digest instead.

const MAX_SPELT_OUT = 160;

const speltOut = (ns: string, path: string): string => `${ns}/${encodeURI(comparablePath(path))}`;

export function claimKey(ns: string, path: string): string {
  const key = speltOut(ns, path);
  return key.length <= MAX_SPELT_OUT ? key : `${key.slice(0, MAX_SPELT_OUT)}#${digest(key)}`;
}

export const namespaceOfClaim = (key: string): string => key.slice(0, key.indexOf("/"));

export const keysStartingWith = (prefix: string): KeyRange => ({ first: prefix, end: `${prefix}\x7f` });

/** Holds the keys of the path and of all below it. For a long path it holds some others too, so compare the paths. */
export function keysBelow(ns: string, path: string): KeyRange {
  return keysStartingWith(speltOut(ns, path).slice(0, MAX_SPELT_OUT));
}

/** The keys of the paths that cover this one, except for those that are in {@link keysBelow}. */
export function keysAbove(ns: string, path: string): string[] {
  const { first } = keysBelow(ns, path);
  return Array.from(first.slice(0, -1).matchAll(/\//g), ({ index }) => first.slice(0, index + 1));
}

export const isKeyShortened = (key: string): boolean => key.length > MAX_SPELT_OUT;
