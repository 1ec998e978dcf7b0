#!/usr/bin/env node

// A hook runs after each of an agent's tool calls, and loading the whole CLI would double its time. So it has
// an entry of its own, which leaves help and wrong arguments to the usual one.

const runCommand = (): Promise<unknown> => import("./main.ts");

if (process.argv[2] !== "hook") void runCommand();
else void import("./quick-hook.ts").then(({ quickHook }) => quickHook(process.argv.slice(3)) ?? runCommand());
