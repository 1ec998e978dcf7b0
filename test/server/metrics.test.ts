import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bearer, operate } from "../operations/operator.ts";
import { expectOk } from "../support/expectations.ts";
import { exchange } from "../support/http.ts";
import { PROJECT } from "../support/programs.ts";

const SAMPLE = /^technocore_([a-z_]+(?:\{[a-z]+="[\w.+-]+"\})?) (\d[\d.e+-]*)$/;

/** Each series with its value. Any line that is not Prometheus text fails the test. */
async function scrape(server, headers) {
  const reply = expectOk(await exchange(server.url, "/metrics", { headers }));
  expect(reply.headers).toMatchObject({
    "content-type": "text/plain; version=0.0.4; charset=utf-8",
    "cache-control": "no-store",
  });
  const samples = reply.lines.filter(
    (line) => !/^$|^# HELP \w+ .+|^# TYPE \w+ (counter|gauge|histogram)$/.test(line),
  );
  for (const line of samples) expect(line).toMatch(SAMPLE);
  return Object.fromEntries(
    samples.map((line) => SAMPLE.exec(line)).map(([, series, value]) => [series, Number(value)]),
  );
}

test("the figures follow the traffic, and no label is a caller's", async () => {
  const { server, api, newToken } = await operate({ statsToken: "for-stats", maxRooms: 50, maxWait: 600 });
  const caller = api.withHeaders(bearer(await newToken("chosen")));
  const read = () => scrape(server, bearer("for-stats"));
  for (const target of ["/r/chosen", "/chosen", "/r/CHOSEN"]) await caller.get(target);
  // The token's first use is saved in the background, and must not share a commit with the writes below.
  await expect.poll(async () => (await read()).batch_writes_sum, { timeout: 20_000 }).toBe(2);
  expectOk(await caller.say("chosen", "chosen"));
  expectOk(await caller.set("chosen", "chosen", "chosen"));
  await caller.hold("/r/chosen?since=1&wait=600");
  await expect.poll(async () => (await read()).waiters, { timeout: 20_000 }).toBe(1);

  const figures = await read();
  expect(figures).toMatchObject({
    'requests_total{route="say"}': 1,
    'refusals_total{code="no-route"}': 1,
    'refusals_total{code="bad-name"}': 1,
    write_seconds_count: 2,
    read_seconds_count: 2,
    commit_seconds_count: 4,
    batch_writes_sum: 4,
    'cap_used{cap="rooms"}': 2,
    'cap_limit{cap="rooms"}': 50,
    'cap_used{cap="notes"}': 1,
    'event_loop_delay_seconds{stat="max"}': expect.any(Number),
  });
  expect(Object.keys(figures).join()).not.toMatch(/chosen/i);
});

test("all that the alert rules read is there from the start, so that a first failure shows as a rise", async () => {
  const { server, headers } = await operate();
  const series = Object.keys(await scrape(server, headers));
  const rules = readFileSync(join(PROJECT, "deploy/alerts.yml"), "utf8");
  const selectors = [...rules.matchAll(/technocore_(\w+)(?:\{job="technocore"(?:, (\w+)=~?"([^"]+)")?)?/g)];
  expect(selectors.length).toBeGreaterThan(5);
  for (const [, name, label, values] of selectors) {
    if (!label) expect(series.map((each) => each.split("{")[0])).toContain(name);
    for (const value of values?.split("|") ?? []) expect(series).toContain(`${name}{${label}="${value}"}`);
  }
});
