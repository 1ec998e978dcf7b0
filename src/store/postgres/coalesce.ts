/**
 * Wraps `work` so that callers who are waiting at the same time share one run. Each run starts after their calls, so
 * no caller gets a result older than its question.
 */
export function coalesce<Result>(work: () => Promise<Result>): () => Promise<Result> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<Result> | undefined;
  return () => {
    // Waiting for a turn of the event loop lets requests that are already at the socket join in.
    next ??= running
      .then(() => new Promise(setImmediate))
      .then(() => {
        next = undefined;
        const result = work();
        running = result.catch(() => {});
        return result;
      });
    return next;
  };
}

/** Like {@link coalesce}, where each caller brings an item, and the run gets those of all who share it. */
export function gather<Item, Result>(
  work: (items: Item[]) => Promise<Result>,
): (item: Item) => Promise<Result> {
  const items: Item[] = [];
  const run = coalesce(() => work(items.splice(0)));
  return (item) => {
    items.push(item);
    return run();
  };
}
