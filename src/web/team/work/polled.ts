import { useState } from "preact/hooks";
import { RATES, useFollow } from "../../api/follow.ts";

/**
 * The result of a read that is repeated while the component is shown. It holds no connection between reads.
 * @returns also a function that reads again at once, for use after a write.
 */
export function usePolled<Value>(
  read: (signal: AbortSignal) => Promise<Value>,
  inputs: unknown[] = [],
): [value: Value | undefined, refresh: () => void] {
  const [value, setValue] = useState<Value>();
  const [restart, setRestart] = useState({});
  useFollow(
    RATES.team,
    async ({ signal }) => {
      const latest = await read(signal);
      if (!signal.aborted) setValue(latest);
      return undefined;
    },
    [restart, ...inputs],
  );
  return [value, () => setRestart({})];
}
