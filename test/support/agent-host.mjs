import { spawn } from "node:child_process";

// Stands in for an agent's host: a process that lives on and runs each command that it is sent in a shell.

process.on("message", ({ id, args, input, env, cwd }) => {
  const child = spawn("sh", ["-c", '"$@"; exit $?', "sh", ...args], { cwd, env: { ...process.env, ...env } });
  const output = { stdout: "", stderr: "" };
  if (input.closeOutput) child.stdout.destroy();
  for (const stream of ["stdout", "stderr"]) child[stream].on("data", (text) => (output[stream] += text));
  child.stdin.on("error", () => {}).write(input.text ?? "");
  if (!input.keepOpenUntil) child.stdin.end();
  else child.stdout.on("data", () => output.stdout.includes(input.keepOpenUntil) && child.stdin.end());
  child.on("close", (code) => process.send({ id, code, ...output }));
});
