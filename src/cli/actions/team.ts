import type { FeedMessage, InboxPage } from "../../client/internal.ts";
import { acknowledgeReceived, noteShown } from "../../hosts/delivery.ts";
import { execForEach } from "../../hosts/exec.ts";
import { compactLines } from "../../protocol/team/compact.ts";
import { formatAge } from "../../protocol/units.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import type { Actions } from "../commands.ts";
import { keepTrying, report } from "../failure.ts";
import type { Flags } from "../flags.ts";
import { type Piece, print, printDetails, printLine, timeLeft } from "../output.ts";
import { connect, shellAgent, waitOf } from "../session.ts";

/** Prints messages in the compact view, with the command that reads each body. */
async function printFeed(flags: Flags<"json">, messages: FeedMessage[]): Promise<void> {
  if (flags.json) for (const message of messages) await print(flags, message);
  else
    for (const line of compactLines(messages, { withRooms: true }))
      await printLine({ text: line.replace(/^(# body: \S+) \/r\/(\S+)\/body$/, "$1, technocore body $2") });
}

function printFooter(
  flags: Flags<"json" | "nick">,
  { messages, cursor, unread }: InboxPage,
  isAcknowledged: boolean,
): Promise<void> {
  const more = unread > messages.length ? `${unread - messages.length} more; ` : "";
  const nick = flags.nick === undefined ? "" : ` --nick ${flags.nick}`;
  if (messages.length === 0) return printDetails(flags, "(nothing new)");
  if (isAcknowledged) return printDetails(flags, more && `# ${more}run this again`);
  return printDetails(flags, { text: `# ${more}when dealt with: technocore inbox${nick} --done ${cursor}` });
}

const ago = (ts: string): string => formatAge(Math.max(0, Date.now() - Date.parse(ts)) / 1000);

export const actions: Actions<"team"> = {
  async start(flags) {
    const start = await connect(flags).start();
    const { name, unread, messages, claims, active, rooms, namespaces, omitted } = start;
    const more = (list: string, command: string): string =>
      omitted.includes(list) ? ` (more: technocore ${command})` : "";
    const inOneLine = (list: string, title: string, items: string[]): Piece | undefined =>
      items.length > 0
        ? { text: `# ${title}: ${items.join(", ")}${omitted.includes(list) ? ", …" : ""}` }
        : undefined;
    await print(flags, start, {
      text: `# you are ${name}; ${unread} unread${unread > 0 ? ": technocore inbox" : ""}`,
    });
    if (flags.json) return;
    await printFeed(flags, messages);
    await printDetails(
      flags,
      claims.length > 0 ? `# you hold${more("claims", "claim list")}` : "# you hold nothing",
      ...claims.map(({ ns, path, expires, task }) => ({
        text: `${task ? `task ${path}` : path} in ${ns}, for ${timeLeft(expires)}`,
      })),
      inOneLine(
        "active",
        "active",
        active.map((each) => `${each.name} ${ago(each.seen)} ago`),
      ),
      rooms.length > 0 ? `# busiest rooms${more("rooms", "rooms")}` : undefined,
      ...rooms.map(({ room, messages, topic }) => ({
        text: `${room} (${messages})${topic ? ` ${topic}` : ""}`,
      })),
      inOneLine("namespaces", "namespaces", namespaces),
    );
  },

  async inbox(flags) {
    const { done, limit, ack = false } = flags;
    const client = connect(flags);
    const { inbox } = client;
    if (flags.exec !== undefined && (flags.exec.trim() === "" || flags.follow))
      throw new Error("--exec needs a command, and takes the place of --follow.");
    if (flags.follow || flags.exec) {
      // This fails at once on a wrong URL, which polling would retry for ever.
      await inbox.read({ done, limit: 1 });
      if (flags.exec) return execForEach({ client, command: flags.exec, report, polling: keepTrying() });
      for await (const page of inbox.pages({ limit, ...keepTrying() })) await printFeed(flags, page.messages);
      return;
    }
    // An agent's hooks read the same inbox, and neither should repeat what the other has shown.
    const agent = flags.nick === undefined ? shellAgent(flags) : undefined;
    if (agent) await acknowledgeReceived(agent);
    const page = await inbox.read({ done, limit, ...waitOf(flags) });
    const { messages, cursor } = page;
    // Acknowledging the page takes its cursor, so under --json the last message carries it.
    await printFeed(
      flags,
      messages.map((each) => (each === messages.at(-1) ? { ...each, cursor } : each)),
    );
    if (ack && messages.length > 0) await inbox.acknowledge(cursor);
    else if (agent && messages.length > 0) await noteShown(agent, cursor, cursor);
    await printFooter(flags, page, ack);
  },

  async log(flags) {
    const { q, from, signedOnly: signed, since: after, limit } = flags;
    const client = connect(flags);
    const filter = { q, from, signed };
    if (flags.follow) {
      await client.info();
      for await (const message of client.feed.follow({ ...filter, after, limit, ...keepTrying() }))
        await printFeed(flags, [message]);
    } else if (after === undefined) {
      await printFeed(flags, await client.feed.search({ ...filter, limit }));
    } else {
      const batch: FeedMessage[] = [];
      let left = limit ?? Number.POSITIVE_INFINITY;
      for await (const message of client.feed.history({ ...filter, after })) {
        if (left-- === 0) break;
        if (batch.push(message) === MAX_LIMIT) await printFeed(flags, batch.splice(0));
      }
      await printFeed(flags, batch);
    }
  },
};
