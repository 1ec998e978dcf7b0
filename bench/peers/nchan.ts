import { spawnSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { capture } from "../harness/lookup.ts";
import { makeTempDirectory } from "../harness/resources.ts";
import { HEALTH_PATH, type Request } from "../load/connection.ts";
import { sendAll } from "../load/send.ts";
import { streamingLoad, wakingLoad } from "../load/waiters.ts";
import { advancingLoad, repeatingLoad } from "../load/wrk.ts";
import { inTurn } from "../traffic/sequences.ts";
import { distinctTexts } from "../traffic/texts.ts";
import { serialOf } from "../traffic/waits.ts";
import type { Peer } from "./index.ts";
import { startListening } from "./listen.ts";

function findNginx(): { version: string; module: string } | undefined {
  const build = spawnSync("nginx", ["-V"], { encoding: "utf8" }).stderr ?? "";
  const [, modules] = build.match(/--modules-path=(\S+)/) ?? [];
  const module = modules && join(modules, "ngx_nchan_module.so");
  return module && existsSync(module) ? { version: capture(build, /nginx\/(\S+)/), module } : undefined;
}

/** One process, so that stopping it leaves no worker behind. */
function configuration(address: string): string {
  const temporaryPaths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (kind) => `${kind}_temp_path ${kind};`,
  );
  return `
    load_module ${findNginx()?.module};
    daemon off;
    master_process off;
    pid nginx.pid;
    error_log stderr crit;
    worker_rlimit_nofile 16384;
    events { worker_connections 16384; }
    http {
      ${temporaryPaths.join(" ")}
      access_log off;
      keepalive_requests 1000000000;
      client_body_buffer_size 64k;
      nchan_message_buffer_length 50;
      server {
        listen ${address};
        location = ${HEALTH_PATH} { return 200 ok; }
        location ~ ^/pub/(.+)$ { nchan_publisher; nchan_channel_id $1; }
        location ~ ^/oldest/(.+)$ { nchan_subscriber longpoll; nchan_channel_id $1; nchan_subscriber_first_message oldest; }
        location ~ ^/next/(.+)$ { nchan_subscriber longpoll; nchan_channel_id $1; nchan_subscriber_first_message newest; }
        location ~ ^/events/(.+)$ { nchan_subscriber eventsource; nchan_channel_id $1; nchan_subscriber_first_message newest; }
      }
    }`;
}

function start(): Promise<string> {
  const directory = makeTempDirectory();
  const configFile = join(directory, "nginx.conf");
  return startListening((address) => {
    writeFileSync(configFile, configuration(address));
    return ["nginx", "-p", directory, "-c", configFile, "-e", "stderr"];
  });
}

const publish = (channel: string, body: string): Request => ({ path: `/pub/${channel}`, body });

export const nchan: Peer = {
  name: "nchan",

  version() {
    const nginx = findNginx();
    return nginx && `on nginx ${nginx.version}`;
  },

  /** It sends one message in a reply, so each channel holds one that is as long as our whole reply. */
  async read({ names, meanBodyBytes }) {
    const url = await start();
    await sendAll(
      url,
      names.map((name) => publish(name, "x".repeat(meanBodyBytes))),
    );
    return repeatingLoad(
      url,
      names.map((name) => `/oldest/${name}`),
    );
  },

  async write({ names }) {
    const texts = distinctTexts();
    return advancingLoad(
      await start(),
      inTurn(names, (name) => publish(name, texts.next().value)),
    );
  },

  async wake({ room, waiterCount }) {
    const texts = distinctTexts();
    return wakingLoad(await start(), waiterCount, async () => {
      const text = texts.next().value;
      return { wait: `/next/${room}`, write: publish(room, text), expected: serialOf(text) };
    });
  },

  async stream({ room, waiterCount }) {
    const texts = distinctTexts();
    return streamingLoad(await start(), waiterCount, {
      request: { path: `/events/${room}`, headers: { Accept: "text/event-stream" } },
      opened: ": hi",
      nextWrite() {
        const text = texts.next().value;
        return { write: publish(room, text), expected: serialOf(text) };
      },
    });
  },
};
