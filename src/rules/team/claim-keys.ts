import { isName, isPrivate } from "../../protocol/names.ts";
import { comparablePath, ROOT_PATH } from "../../protocol/team/paths.ts";
import { digest } from "../digest.ts";
import type { KeyRange } from "../draft.ts";

// A claim's key is `<ns>/<path>/` in lower-case ASCII. The claims below a path are then one range of keys, and
// those above it are the key's own prefixes. PostgreSQL cannot index a long key, so that ends in a digest instead.

const MAX_SPELT_OUT = 160;

/** Whether a path starts with what could be the key of a private note. */
export function isPrivatePath(path: string): boolean {
  const [first = ""] = comparablePath(path).split("/");
  return isName(first) && isPrivate(first);
}

/** A space sorts a private path before all others, so that a list can start after it. */
const speltOut = (ns: string, path: string): string =>
  `${ns}/${isPrivatePath(path) ? " " : ""}${encodeURI(comparablePath(path))}`;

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

/** Like {@link keysBelow}, but below the root it leaves out the private paths. */
export function listedKeysBelow(ns: string, path: string): KeyRange {
  const range = keysBelow(ns, path);
  return path === ROOT_PATH ? { ...range, first: `${ns}/!` } : range;
}

/** The keys of the paths that cover this one, except for those that are in {@link keysBelow}. */
export function keysAbove(ns: string, path: string): string[] {
  const { first } = keysBelow(ns, path);
  return Array.from(first.slice(0, -1).matchAll(/\//g), ({ index }) => first.slice(0, index + 1));
}

export const isKeyShortened = (key: string): boolean => key.length > MAX_SPELT_OUT;
