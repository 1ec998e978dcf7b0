const REDRAW_MS = 100;
const CLEAR_LINE = "\r\x1b[K";

let drawnAt = 0;
const draw = (text: string): void => void (process.stderr.isTTY && process.stderr.write(CLEAR_LINE + text));

export function showProgress(phase: string, done: number, total?: number): void {
  if (done > 0 && performance.now() - drawnAt < REDRAW_MS) return;
  drawnAt = performance.now();
  draw(`${phase}: ${total ? `${Math.floor((100 * done) / total)}%` : done.toLocaleString("en-US")}`);
}

export const clearProgress = (): void => draw("");
