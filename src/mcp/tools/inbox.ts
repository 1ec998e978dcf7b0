import { z } from "zod";
import {
  type FeedMessage,
  readFeed as fetchFeed,
  type InboxPage,
  readInbox,
  readStart,
  readView,
  toPage,
  type WaitOptions,
  waitFor,
} from "../../client/internal.ts";
import { compactLines } from "../../protocol/team/compact.ts";
import { EVERYONE, mentionsIn, repliesTo, writerOf } from "../../protocol/team/mentions.ts";
import { escapeInvisible } from "../../protocol/text.ts";
import { formatAge } from "../../protocol/units.ts";
import { UNTRUSTED_BANNER } from "../../protocol/wire.ts";
import type { Call } from "../agent.ts";
import { count, optional, seconds } from "../arguments.ts";
import { hint, lines, MAX_CONTENT_BYTES, MAX_RESULT_BYTES, untrusted } from "../results.ts";
import { defineTool } from "../tool.ts";
import { LONGEST_SILENT_WAIT_SECONDS, waiting } from "../waiting.ts";
import { MESSAGE, post } from "./posting.ts";
import { FILTER, inRoom } from "./rooms.ts";

// The server cuts a page by the size of its JSON, and the compact form of a page is always smaller than that.

const messageLines = (messages: FeedMessage[], ifNone: string): string =>
  untrusted(compactLines(messages, { withRooms: true }), ifNone);

/** Acknowledges the page before, and reads the next. */
async function nextPage(call: Call, name: string, options: WaitOptions): Promise<InboxPage> {
  const done = await call.inbox.beforeRead();
  return readInbox(call.transport, name, { ...options, done, maxBytes: MAX_CONTENT_BYTES });
}

/** Notes that the page is going to the model, and returns a line about what is left. */
async function handOver(
  { inbox, signal }: Call,
  { messages, cursor, unread }: InboxPage,
): Promise<string | false> {
  // A host drops the result of a call that it has cancelled.
  signal.throwIfAborted();
  if (messages.length > 0) await inbox.afterRead(cursor);
  return unread > messages.length && `# ${unread - messages.length} more: call inbox`;
}

export const inbox = defineTool(
  "inbox",
  "reads",
  "New mentions of you and replies to you, each once. Waits up to seconds for one.",
  { seconds: optional(seconds) },
  async ({ seconds }, call) => {
    const name = await call.name();
    const { found, shortened } = await waiting(call, seconds, (options) => nextPage(call, name, options));
    const { messages } = found;
    return lines(
      messageLines(messages, "nothing new"),
      await handOver(call, found),
      messages.length === 0 && shortened,
    );
  },
);

/** A reply to the question, or a mention of its writer by someone who was asked. */
function isAnswer(message: FeedMessage, question: { seq: number; name: string; asked: string[] }): boolean {
  const { seq, name, asked } = question;
  const writer = writerOf(message) ?? "";
  if (writer === name) return false;
  const wasAsked = asked.length === 0 || asked.includes(EVERYONE) || asked.includes(writer);
  return repliesTo(message.text) === seq || (wasAsked && mentionsIn(message.text).includes(name));
}

export const ask = defineTool(
  "ask",
  "adds",
  "Post a question, with @name, and wait up to seconds for its answer.",
  { ...MESSAGE, seconds: seconds.default(LONGEST_SILENT_WAIT_SECONDS) },
  async ({ seconds, ...draft }, call) => {
    const { transport, signal } = call;
    const { room, text } = draft;
    const name = await call.name();
    await transport.require("inbox", "this tool", signal);
    const { seq, notices } = await post(call, draft, name);
    const posted = lines(`ok ${room} ${seq}`, notices);
    const question = { seq, name, asked: mentionsIn(text) };

    // The room is watched, because an answer in a private room or through a bridge is in no inbox.
    let since = seq;
    const findAnswer = (options: WaitOptions): Promise<FeedMessage | undefined> =>
      waitFor(transport, options, async (waitSeconds) => {
        const page = toPage(room, await readView(transport, room, { since, waitSeconds, signal }), since);
        since = page.lastSeq;
        const result = inRoom(room, page.messages).find((message) => isAnswer(message, question));
        return { result, isFound: result !== undefined, waitHeld: page.waitHeld };
      });
    try {
      const { found: answer, shortened } = await waiting(call, seconds, findAnswer);
      // The answer is usually in the inbox too, so the inbox is handed over with it, or it would come a second time.
      const page = await nextPage(call, name, { signal });
      const others = page.messages.filter((each) => each.room !== room || each.seq !== answer?.seq);
      const late = `no answer yet; wait on with inbox, or look with read_room since=${seq}`;
      const shown = answer
        ? messageLines([answer, ...others], "")
        : lines(`(${late})`, shortened, others.length > 0 && messageLines(others, ""));
      const whole = lines(posted, shown);
      if (answer && Buffer.byteLength(whole) > MAX_RESULT_BYTES - 100)
        return lines(posted, messageLines([answer], ""), `# ${page.unread} more: call inbox`);
      return lines(whole, await handOver(call, page));
    } catch (error) {
      // Otherwise the model would ask again.
      if (signal.aborted) throw error;
      throw new Error(`${posted}\nThe question is posted, but the wait failed: ${(error as Error).message}`, {
        cause: error,
      });
    }
  },
);

export const readFeed = defineTool(
  "read_feed",
  "reads",
  "Read or search all rooms at once.",
  {
    ...FILTER,
    after: optional(z.string(), "such as 12h"),
    since: optional(z.string(), "a cursor from an earlier result"),
    before: optional(z.string()),
    limit: optional(count),
  },
  async (options, { transport, signal }) => {
    const { messages, cursor, more, older } = await fetchFeed(transport, {
      ...options,
      maxBytes: MAX_CONTENT_BYTES,
      signal,
    });
    return lines(
      messageLines(messages, options.q || options.from ? "no matches" : "nothing new"),
      hint(more ? "# more" : "next", { since: cursor }),
      older && hint("# older", { before: older }),
    );
  },
);

const age = (ts: string): string => formatAge(Math.max(0, Date.now() - Date.parse(ts)) / 1000);

export const start = defineTool(
  "start",
  "reads",
  "Your name, unread count and claims, and the team's names, rooms and namespaces. Call it first, and after losing context.",
  {},
  async (_, call) => {
    const { name, unread, claims, active, rooms, namespaces, omitted } = await readStart(
      call.transport,
      await call.name(),
    );
    const list = (title: string, entries: string[], separator = ", "): string | false =>
      entries.length > 0 &&
      `${title}: ${entries.join(separator)}${omitted.includes(title) ? `${separator}…` : ""}`;
    const overview = lines(
      list(
        "claims",
        claims.map(({ ns, path, task }) => `${task ? "task " : ""}${escapeInvisible(path)} in ${ns}`),
      ),
      list(
        "active",
        active.map((each) => `${each.name} ${age(each.seen)} ago`),
      ),
      list(
        "rooms",
        rooms.map(({ room, messages, topic }) => `${room} (${messages})${topic ? ` ${topic}` : ""}`),
        "; ",
      ),
      list("namespaces", namespaces),
    );
    // The unread messages themselves are left to the inbox, so that each is shown once and whole.
    return lines(
      `you are ${name}`,
      unread > 0 ? `${unread} unread: call inbox` : "nothing unread",
      overview && [UNTRUSTED_BANNER, overview],
    );
  },
);
