// `process.exit()` stops a worker thread wherever it is. If that is inside the SQLite driver, the driver aborts the
// process. So writer threads say when they are working, and an exiting process lets them finish.

const [WORKING_THREADS, IS_EXITING] = [0, 1];
const EXIT_PATIENCE_MS = 5000;

let shared: Int32Array | undefined;

/** The memory that the main thread shares with all writer threads. */
export function exitLock(): Int32Array {
  if (shared) return shared;
  const lock = new Int32Array(new SharedArrayBuffer(8));
  process.on("exit", () => {
    Atomics.store(lock, IS_EXITING, 1);
    for (let working = Atomics.load(lock, WORKING_THREADS); working > 0; working--)
      Atomics.wait(lock, WORKING_THREADS, working, EXIT_PATIENCE_MS);
  });
  shared = lock;
  return lock;
}

/** For a writer thread. No work starts once the process is exiting. */
export function unlessExiting(lock: Int32Array, work: () => void): void {
  Atomics.add(lock, WORKING_THREADS, 1);
  try {
    if (Atomics.load(lock, IS_EXITING) === 0) work();
  } finally {
    Atomics.sub(lock, WORKING_THREADS, 1);
    Atomics.notify(lock, WORKING_THREADS);
  }
}
