import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeTempDirectory } from "../harness/resources.ts";
import { sendAll } from "../load/send.ts";
import { streamingLoad } from "../load/waiters.ts";
import { advancingLoad, repeatingLoad } from "../load/wrk.ts";
import { type Endless, inTurn, take } from "../traffic/sequences.ts";
import { distinctTexts } from "../traffic/texts.ts";
import { serialOf } from "../traffic/waits.ts";
import type { Peer } from "./index.ts";
import { startListening } from "./listen.ts";

const VERY_HIGH = 1_000_000_000;

/** It reads its database for every poll, so more topics would add filling time and defeat no cache. */
const MAX_READ_TOPICS = 300;

/** With no upstream, Firebase, e-mail or web push configured, it makes no outbound request. */
function start(): Promise<string> {
  const directory = makeTempDirectory();
  const configFile = join(directory, "server.yml");
  return startListening((address) => {
    const config = {
      "listen-http": address,
      "log-level": "error",
      "cache-file": join(directory, "cache.db"),
      // As its manual advises for busy servers. Commits are then not synced, which ours are.
      "cache-startup-queries": "pragma journal_mode = WAL; pragma synchronous = normal;",
      "global-topic-limit": VERY_HIGH,
      "visitor-subscription-limit": VERY_HIGH,
      "visitor-request-limit-burst": VERY_HIGH,
      "visitor-request-limit-exempt-hosts": "127.0.0.1",
      "visitor-message-daily-limit": VERY_HIGH,
    };
    // JSON is YAML.
    writeFileSync(configFile, JSON.stringify(config));
    return ["ntfy", "serve", "--config", configFile];
  });
}

const publish = (topic: string, text: string): string =>
  `/${topic}/publish?message=${encodeURIComponent(text)}`;

function publishing(topics: string[]): Endless<string> {
  const texts = distinctTexts();
  return inTurn(topics, (topic) => publish(topic, texts.next().value));
}

function subscribing(format: "json" | "sse"): Peer["stream"] {
  return async ({ room, waiterCount }) => {
    const texts = distinctTexts();
    return streamingLoad(await start(), waiterCount, {
      request: `/${room}/${format}`,
      opened: '"event":"open"',
      nextWrite() {
        const text = texts.next().value;
        return { write: publish(room, text), expected: serialOf(text) };
      },
    });
  };
}

export const ntfy: Peer = {
  name: "ntfy",

  version: () => spawnSync("ntfy", ["--help"], { encoding: "utf8" }).stdout?.match(/^ntfy (\d\S*)/m)?.[1],

  async read({ names, depth, json }) {
    const url = await start();
    const topics = names.slice(0, MAX_READ_TOPICS);
    // One at a time, because its writers contend for the database's lock.
    await sendAll(url, take(publishing(topics), topics.length * depth), 1);
    return repeatingLoad(
      url,
      topics.map((topic) => `/${topic}/${json ? "json" : "raw"}?poll=1`),
    );
  },

  write: async ({ names }) => advancingLoad(await start(), publishing(names)),

  /** It has no long poll, so its waiters hold streams, and are spared a request for each message. */
  wake: subscribing("json"),

  stream: subscribing("sse"),
};
