import { chromium } from "playwright-core";
import { afterAll, onTestFinished } from "vitest";
import { requireProgram } from "./programs.ts";

/** Generous, because it only ever runs out when a test fails. */
const PATIENCE_MS = 25_000;

// Starting Chromium takes longer than most tests, so those of one file share it.
let launching;
afterAll(async () => (await launching)?.close());

/** A page with storage of its own in the system's Chromium. `problems` collects what went wrong in it. */
export async function openPage(context, options = {}) {
  const executablePath = requireProgram(context, "chromium", "chromium-browser", "google-chrome");
  launching ??= chromium.launch({
    executablePath,
    args: ["--disable-quic", "--host-resolver-rules=MAP *.test 127.0.0.1"],
  });
  const profile = await (await launching).newContext({ locale: "en-US", ...options });
  onTestFinished(() => profile.close());
  profile.setDefaultTimeout(PATIENCE_MS);
  const page = await profile.newPage();
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  return { page, problems };
}
