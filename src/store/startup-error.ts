/** A fault that stops a start, a backup or an import, and that the operator can mend. Its message is one line. */
export class StartupError extends Error {
  override readonly name = "StartupError";
}
