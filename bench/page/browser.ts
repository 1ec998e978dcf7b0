import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { Page } from "playwright-core";
import { chromium } from "playwright-core";

const PROGRAMS = ["chromium", "chromium-browser", "google-chrome"];

/** Gives `use` a tab in a browser of its own, with nothing cached or stored, and closes it afterwards. */
export async function withPage<Result>(use: (page: Page) => Promise<Result>): Promise<Result> {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const executablePath = PROGRAMS.flatMap((name) => folders.map((folder) => join(folder, name))).find(
    existsSync,
  );
  if (!executablePath) throw new Error("chromium is not on the PATH; on Debian, run: apt install chromium");
  const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
  try {
    return await use(await browser.newPage());
  } finally {
    await browser.close();
  }
}
