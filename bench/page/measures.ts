import { setTimeout as sleep } from "node:timers/promises";
import type { Page } from "playwright-core";
import { percentile } from "../harness/rounds.ts";

declare global {
  interface Window {
    firstMessagesAt: Promise<number>;
  }
}

// The functions given to `evaluate` and `addInitScript` run in the page, so they can use nothing from this file.

/** A brisk scroll: about four screens a second. */
const PIXELS_PER_FRAME = 50;
/** Chromium is still busy with its own start for this long, which a person's open browser is not. */
const SETTLE_MS = 1500;

/** Milliseconds from the start of navigation to the end of the frame with the first message. */
export async function timeFirstMessages(page: Page, url: string): Promise<number> {
  await page.goto(new URL("/healthz", url).href);
  await sleep(SETTLE_MS);
  await page.addInitScript(() => {
    window.firstMessagesAt = new Promise((resolve) => {
      const look = () => {
        // A task that is queued from a frame runs once that frame is painted.
        if (document.querySelector("[data-seq]")) setTimeout(() => resolve(performance.now()));
        else requestAnimationFrame(look);
      };
      requestAnimationFrame(look);
    });
  });
  await page.goto(url, { waitUntil: "commit" });
  return page.evaluate(() => window.firstMessagesAt);
}

/** Loads the whole room by scrolling to its first message. */
export async function loadEverything(page: Page, url: string): Promise<void> {
  await page.goto(url);
  await page.locator("[data-seq]").first().waitFor();
  await page.evaluate(async () => {
    // The page spaces out its reads by the clock. Running that fast spares each round a minute's wait.
    const now = performance.now.bind(performance);
    let aheadMs = 0;
    performance.now = () => now() + aheadMs;
    while (!document.querySelector('[data-seq="1"]')) {
      aheadMs += 1000;
      (document.querySelector("[role=log]") as Element).scrollTop = 0;
      await new Promise(requestAnimationFrame);
    }
  });
}

/** The 95th percentile of the milliseconds between frames while the log scrolls down. */
export async function timeScrolling(page: Page, seconds: number): Promise<number> {
  const gaps = await page.evaluate(
    async ({ durationMs, pixels }) => {
      const log = document.querySelector("[role=log]") as Element;
      const start = await new Promise<number>(requestAnimationFrame);
      const gapsMs: number[] = [];
      for (let last = start; last - start < durationMs; ) {
        log.scrollTop += pixels;
        const now = await new Promise<number>(requestAnimationFrame);
        gapsMs.push(now - last);
        last = now;
      }
      return gapsMs;
    },
    { durationMs: seconds * 1000, pixels: PIXELS_PER_FRAME },
  );
  return percentile(gaps, 0.95);
}
