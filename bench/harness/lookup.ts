// Look-ups that throw when they find nothing, so that a missing value cannot end up in a figure.

/** A negative index counts from the end. */
export function itemAt<T>(items: readonly T[], index: number): T {
  const item = items.at(index);
  if (item === undefined) throw new Error(`a list of ${items.length} has no item ${index}`);
  return item;
}

/** The first group of the pattern's first match. */
export function capture(text: string, pattern: RegExp): string {
  const group = pattern.exec(text)?.[1];
  if (group === undefined) throw new Error(`nothing matches ${pattern} in: ${text.slice(0, 200)}`);
  return group;
}
