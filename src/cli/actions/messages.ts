import { ANONYMOUS, type Message, roomPlace } from "../../client/internal.ts";
import type { Filter } from "../../protocol/filter.ts";
import type { RoomKind } from "../../protocol/names.ts";
import { formatAge } from "../../protocol/units.ts";
import type { Actions } from "../commands.ts";
import { printBody, printWithBody, printWriteNotices, readContent } from "../content.ts";
import { keepTrying, report } from "../failure.ts";
import type { Flags } from "../flags.ts";
import { bodyMark, messageLine, type Piece, print, printJsonText, printLine } from "../output.ts";
import { connect, connectSigned, roomOf } from "../session.ts";

/** As the inbox shows it, `dev/12`, or as the server does, `/r/dev/12/body`. */
const MESSAGE_NAME = /^(?:\/r\/)?([^/]+)\/(\d{1,15})(?:\/body)?$/;

const filterOf = ({ q, from, signedOnly, re }: Flags<"q" | "from" | "signedOnly" | "re">): Filter => ({
  q,
  from,
  signed: signedOnly,
  re,
});

// `watch` also passes the room, which must not be printed because its name may be private.
const onLoss = (loss: Error): void => report(loss);

async function printMessages(
  flags: Flags<"limit" | "before" | "times" | "json">,
  messages: Iterable<Message> | AsyncIterable<Message>,
): Promise<void> {
  const { limit = Number.POSITIVE_INFINITY, before = Number.POSITIVE_INFINITY } = flags;
  let count = 0;
  for await (const message of messages) {
    if (message.seq >= before || count++ >= limit) return;
    await print(flags, message, ...messageLine(flags, message));
  }
}

type PostFlags = Flags<"room" | "text" | "file" | "nick" | "signed" | "re" | "id" | "key" | "state" | "url">;

/** What `say` and `ask` post, where, and as whom. */
async function preparePost(flags: PostFlags, args: { room?: string; text?: string }) {
  const { signed, id, re } = flags;
  const room = flags.room ?? roomOf(flags, args);
  // With --room, the first argument is the text.
  const texts = [flags.text, flags.room === undefined ? undefined : args.room, args.text].filter(
    (text) => text !== undefined,
  );
  if (texts.length > 1)
    throw new Error("there is more than one text. Put quotes around a text that has spaces.");
  const client = signed ? await connectSigned(flags) : connect(flags);
  const how = "an argument or with --text <text>";
  const { text, body } = await readContent(client, flags, texts[0], how, { exact: flags.file !== undefined });
  const nick = signed ? undefined : ((await client.name()) ?? ANONYMOUS);
  return { rooms: client.rooms, room, text, options: { nick, id, re, body } };
}

/** A private room's name is left out, as in every confirmation. */
const messageName = (room: string, seq: number): string =>
  `${roomPlace(room).label.slice("/r/".length)}/${seq}`;

export const actions: Actions<"messages"> = {
  async say(flags, args) {
    const { rooms, room, text, options } = await preparePost(flags, args);
    const posted = await rooms.post(room, text, options);
    printWriteNotices(posted);
    const how = flags.signed ? `signed, nonce ${posted.nonce}` : `as ${options.nick}`;
    const mark = bodyMark(posted.body, messageName(room, posted.seq));
    await print(flags, { room, ...posted }, `sent (${how}): ${posted.text}`, mark);
  },

  async ask(flags, args) {
    const { rooms, room, text, options } = await preparePost(flags, args);
    const waiting = { waitSeconds: flags.timeout, onPosted: printWriteNotices };
    const { question, answer } = await rooms.ask(room, text, { ...options, ...waiting });
    if (!answer)
      throw new Error(
        `no reply to ${messageName(room, question.seq)} yet. It is posted, so do not ask again: look later with "technocore search <room> --re ${question.seq}".`,
      );
    const body = answer.body && (await rooms.body(room, answer.seq));
    const json = { room, ...answer, body: answer.body && { ...answer.body, text: body } };
    await printWithBody(flags, json, { text: answer.text, body }, (text) =>
      messageLine(flags, { ...answer, text, body: undefined }),
    );
  },

  async body(flags, args) {
    const [, room, digits] = MESSAGE_NAME.exec([args.message, args.seq].filter(Boolean).join("/")) ?? [];
    if (!room)
      throw new Error("name the message by its room and seq, as in dev/12. For a note, use note get.");
    const [{ rooms }, seq] = [connect(flags), Number(digits)];
    const [message] = (await rooms.read(room, { before: seq + 1, limit: 1 })).messages;
    if (message?.seq !== seq || message.redacted)
      throw new Error(`there is no message ${messageName(room, seq)}: it was never posted, or it is gone.`);
    await (message.body ? printBody(flags, await rooms.body(room, seq)) : printLine({ text: message.text }));
  },

  async read(flags, args) {
    const { since, before, limit, raw } = flags;
    const [client, room] = [connect(flags), roomOf(flags, args)];
    if (raw && (before ?? limit) !== undefined)
      throw new Error("--raw takes only --since. Use --json with --before or --limit.");
    if (raw) return printJsonText(await client.readRoom(room, { since: since?.toString() }));
    await printMessages(
      flags,
      since === undefined
        ? await client.rooms.search(room, { before, limit })
        : client.rooms.history(room, { since, onLoss }),
    );
  },

  async tail(flags, args) {
    const [client, room] = [connect(flags), roomOf(flags, args)];
    // This fails at once on a wrong URL, which polling would retry for ever.
    await client.info();
    const options = { ...filterOf(flags), ...keepTrying(), since: flags.since, onLoss };
    await printMessages(flags, client.rooms.follow(room, options));
  },

  async search(flags, args) {
    const options = { ...filterOf(flags), before: flags.before, limit: flags.limit };
    await printMessages(flags, await connect(flags).rooms.search(roomOf(flags, args), options));
  },

  async watch(flags, args) {
    const targets = args.targets.map((target) => {
      const [, name = target, cursor] = /^(.+):(\d+)$/.exec(target) ?? [];
      return [name, cursor === undefined ? undefined : Number(cursor)] as const;
    });
    const rooms = Object.fromEntries(targets.filter(([name]) => !name.includes("/")));
    const notes = Object.fromEntries(targets.filter(([name]) => name.includes("/")));
    const client = connect(flags);
    await client.info();
    for await (const event of client.watch({ rooms, notes, ...keepTrying(), onLoss })) {
      const line: Piece[] =
        event.type === "message"
          ? [{ text: event.room }, "\t", ...messageLine(flags, event.message)]
          : [
              { text: `${event.ns}/${event.key}` },
              "\t",
              { text: event.note?.rev ?? 0, style: "dim" },
              "\t",
              { text: event.note?.summary ?? event.note?.value ?? "(no note)" },
            ];
      await print(flags, event, ...line);
    }
  },

  async export(flags, args) {
    const options = { bodies: !flags.summaries };
    const { records } = await connect(flags).rooms.export(roomOf(flags, args), flags.since, options);
    await printJsonText(records.map(({ line }) => `${line}\n`).join(""));
  },

  async rooms(flags) {
    const client = connect(flags);
    let cursor: string | undefined;
    let left = flags.limit ?? 50;
    do {
      const page = await client.rooms.list({ q: flags.q, kind: flags.kind as RoomKind, limit: left, cursor });
      for (const listed of page.rooms.slice(0, left)) {
        const { room, lastSeq, idleSeconds, topic } = listed;
        const age: Piece = { text: `seq ${lastSeq}, ${formatAge(idleSeconds)} ago`, style: "dim" };
        await print(flags, listed, { text: room }, "\t", age, ...(topic ? ["\t", { text: topic }] : []));
      }
      left -= page.rooms.length;
      cursor = page.nextCursor;
    } while (cursor !== undefined && left > 0);
  },
};
