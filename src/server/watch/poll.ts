import { type NoteJson, UNTRUSTED_BANNER } from "../../protocol/wire.ts";
import { toUtf8, type Utf8 } from "../../store/utf8.ts";
import { Body, EVENT_STREAM, JSON_TYPE, type Reply, success, TEXT } from "../http/reply.ts";
import { carry } from "../http/target.ts";
import { notHeldFooter, type Wait } from "../load/waiters.ts";
import { readWait, wantsJson } from "../parameters/lenient.ts";
import {
  ambiguousShortDids,
  bodyFooters,
  headerLine,
  messageLines,
  pagingFooters,
  renderJson,
} from "../rooms/view.ts";
import type { Call, Service } from "../service.ts";
import { streamEvents, wantsEvents } from "./stream.ts";
import { type News, NO_NEWS, Watch } from "./watch.ts";

export async function watchMany(call: Call, service: Service): Promise<Reply | Wait> {
  const { query, headers } = call;
  const watch = Watch.parse(query, service);
  if (wantsEvents(headers)) {
    // The header keeps nginx from holding events back until its buffer is full.
    return {
      ...success(EVENT_STREAM, (write) => streamEvents(call, service, watch, write), "never"),
      headers: ["X-Accel-Buffering", "no"],
    };
  }

  const seconds = readWait(query, service.settings);
  const first = await watch.look(watch.channels);
  if (first || seconds === 0) return reply(first ?? NO_NEWS);
  return {
    channels: watch.channels,
    seconds,
    key: `${call.url} ${watch.cursors}`,
    async look(channels, waiter) {
      const news = await watch.look(channels);
      waiter.wakeIn(watch.nextExpiry - service.clock());
      return news && reply(news);
    },
    giveUp: (notHeld) => reply(NO_NEWS, { notHeld }),
  };

  function reply(news: News, quiet?: { notHeld: string | undefined }): Reply {
    const next = `${call.prefix}/watch?${watch.cursors}${carry(query, ["wait", "limit", "max_bytes", "format"])}`;
    if (!wantsJson(query)) {
      const text = `${renderNews(news, call.prefix)}next: ${next}\n${notHeldFooter(quiet?.notHeld, seconds)}`;
      return success(TEXT, new Body(text as Utf8), "never");
    }
    const rooms = news.rooms.map((view) => renderJson(view).slice(0, -1));
    const rest = toUtf8(JSON.stringify({ notes: news.notes, next, wait_held: quiet && !quiet.notHeld }));
    return success(JSON_TYPE, new Body(`{"rooms":[${rooms.join()}],${rest.slice(1)}\n` as Utf8), "never");
  }
}

function renderNews({ rooms, notes }: News, prefix: string): string {
  const ambiguous = ambiguousShortDids(rooms.flatMap(({ records }) => records));
  const sections = [
    ...rooms.map(
      (view) =>
        `${headerLine(view)}${messageLines(view.records, ambiguous)}\n${bodyFooters(view, prefix)}${pagingFooters(view, prefix)}`,
    ),
    ...notes.map(renderNote),
  ];
  return sections.length === 0 ? "(nothing new)\n" : `${UNTRUSTED_BANNER}\n\n${sections.join("\n")}\n`;
}

/** The value never starts its line, so it cannot pass for a line of ours, such as `next:`. */
function renderNote({ ns, key, rev, value }: NoteJson): Utf8 {
  return toUtf8(`# note ${ns}/${key}  rev ${rev}\n${value === null ? "(no note)" : `[${rev}] ${value}`}\n`);
}
