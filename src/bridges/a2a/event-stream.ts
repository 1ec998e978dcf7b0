import { formatSSEEvent } from "@a2a-js/sdk";

/** Server-sent events, with a comment after each `heartbeatMs` of silence. */
export async function* asEvents(
  first: unknown,
  rest: AsyncIterator<unknown>,
  heartbeatMs: number,
): AsyncGenerator<string> {
  yield formatSSEEvent(first);
  for (;;) {
    const next = rest.next();
    while (!(await settlesWithin(next, heartbeatMs))) yield ":\n\n";
    const { done, value } = await next;
    if (done) return;
    yield formatSSEEvent(value);
  }
}

function settlesWithin(promise: Promise<unknown>, ms: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms, false);
    const settled = (): void => resolve(true);
    promise.finally(() => clearTimeout(timer)).then(settled, settled);
  });
}
