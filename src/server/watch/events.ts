import { toUtf8, type Utf8 } from "../../store/utf8.ts";
import type { News, Watch } from "./watch.ts";

/** The cursors in the order of the URL, and then their timeline, as in `6.41@k3f9`. */
const EVENT_ID = /^(\d{1,15}(?:\.\d{1,15})*)(?:@([\w-]{4,64}))?$/;

/** Moves a watch to the id that a reconnecting reader has sent back, if that fits its targets. */
export function resumeFrom(eventId: string, watch: Watch): void {
  const [, cursors, timeline] = EVENT_ID.exec(eventId) ?? [];
  const resumed = cursors?.split(".").map(Number);
  if (resumed?.length !== watch.targets.size) return;
  watch.timeline = timeline ?? watch.timeline;
  for (const [index, target] of [...watch.targets.values()].entries()) target.cursor = resumed[index];
}

/** Renders the server-sent events that follow a watch's cursors. Each one's id holds all cursors as of that event. */
export class Events {
  readonly #cursors: Map<string, number | undefined>;
  #timeline: string;

  constructor({ targets, timeline }: Watch) {
    this.#cursors = new Map([...targets.values()].map(({ path, cursor }) => [path, cursor]));
    this.#timeline = timeline;
  }

  ready(): string {
    return this.#event("ready", "{}");
  }

  /** @param timeline The one that the news is from. */
  render(news: News, timeline: string): Utf8 {
    if (timeline === this.#timeline) return (this.#rooms(news) + this.#notes(news)) as Utf8;
    // Ids keep the old timeline until every reset is sent, so a reader that reconnects midway gets them again.
    const resets = news.rooms.filter(({ reset }) => reset);
    const notices = resets.map(({ name, reset }) =>
      this.#event("lost", JSON.stringify({ room: name, lost: null, reset })),
    );
    const notes = this.#notes(news);
    this.#timeline = timeline;
    for (const { name, records, lastSeq, lost } of resets)
      this.#cursors.set(name, lastSeq - records.length - lost);
    return (notices.join("") + notes + this.ready() + this.#rooms(news)) as Utf8;
  }

  #rooms(news: News): string {
    let events = "";
    for (const { name, room, records, lastSeq, lost } of news.rooms) {
      if (lost > 0 || records.length === 0) {
        this.#cursors.set(name, records[0] ? records[0].seq - 1 : lastSeq);
        events += lost > 0 ? this.#event("lost", JSON.stringify({ room: name, lost })) : this.ready();
      }
      for (const record of records) {
        this.#cursors.set(name, record.seq);
        events += this.#event(
          "message",
          `{"room":"${name}","generation":${room.generation},${record.json.slice(1)}`,
        );
      }
    }
    return events;
  }

  #notes(news: News): string {
    let events = "";
    for (const note of news.notes) {
      this.#cursors.set(`${note.ns}/${note.key}`, note.rev);
      events += this.#event("note", toUtf8(JSON.stringify(note)));
    }
    return events;
  }

  #event(name: string, data: string): string {
    return `event: ${name}\nid: ${[...this.#cursors.values()].join(".")}@${this.#timeline}\ndata: ${data}\n\n`;
  }
}
