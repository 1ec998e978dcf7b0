import type { Page } from "playwright-core";
import { yesOrNo } from "../harness/checks.ts";
import { medianOf } from "../harness/rounds.ts";
import type { Group, Row, SetUp } from "../harness/row.ts";
import { serveRoom } from "../interfaces/room.ts";
import { LOBBY } from "../traffic/names.ts";
import { withPage } from "./browser.ts";
import { loadEverything, timeFirstMessages, timeScrolling } from "./measures.ts";

const MESSAGES = 10_000;

function inFullRoom(measure: (page: Page, url: string, seconds: number) => Promise<number>): SetUp {
  return async (options) => {
    const { url } = await serveRoom(options, (writes) => writes.history([LOBBY], MESSAGES));
    return {
      ours: (seconds) =>
        withPage(async (page) => ({ value: await measure(page, `${url}/humans#r/${LOBBY}`, seconds) })),
    };
  };
}

/** Times in Chromium, which has one core for all its processes and no GPU. */
export const page: Group<Row & { targetMs: number }> = {
  name: "page",
  rows: [
    {
      id: "page-first",
      work: "`/humans`: first messages on screen",
      targetMs: 300,
      setUp: inFullRoom(timeFirstMessages),
    },
    {
      id: "page-scroll",
      work: "`/humans`: p95 frame while scrolling, 10,000 messages loaded",
      // Two frames at 60 Hz.
      targetMs: 34,
      setUp: inFullRoom((tab, url, seconds) =>
        loadEverything(tab, url).then(() => timeScrolling(tab, seconds)),
      ),
    },
  ],

  cells({ targetMs }, rounds) {
    const ms = medianOf(rounds, "ours");
    return { ms: ms.toFixed(0), "target ms": String(targetMs), met: yesOrNo(ms <= targetMs) };
  },
};
