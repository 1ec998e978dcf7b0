import {
  isTransient,
  type Message,
  type MessagesLostError,
  type PollOptions,
} from "../../client/internal.ts";
import type { Filter } from "../../protocol/filter.ts";
import type { RoomKind } from "../../protocol/names.ts";
import { formatAge } from "../../protocol/units.ts";
import { describe } from "../failure.ts";
import type { Input } from "../flags.ts";
import { messageLine, type Piece, print, printJsonText, printNotice } from "../output.ts";
import { connect, roomOf } from "../session.ts";

const filterOf = ({ q, from, signedOnly, re }: Input): Filter => ({ q, from, signed: signedOnly, re });
const onLoss = (loss: MessagesLostError): void => printNotice(`technocore: ${loss.message}`);

async function printMessages(
  input: Input,
  messages: Iterable<Message> | AsyncIterable<Message>,
): Promise<void> {
  const { limit = Number.POSITIVE_INFINITY, before = Number.POSITIVE_INFINITY } = input;
  let count = 0;
  for await (const message of messages) {
    if (message.seq >= before || count++ >= limit) return;
    await print(input, message, ...messageLine(input, message));
  }
}

/** Rides out a server's restart, and says so once for each kind of trouble. */
function patiently(): PollOptions {
  let last: string | undefined;
  return {
    onError(error): void {
      if (!isTransient(error)) throw error;
      if (describe(error) !== last) printNotice(`technocore: ${describe(error)} Still trying.`);
      last = describe(error);
    },
  };
}

export async function read(input: Input): Promise<void> {
  const { since, before, limit, raw } = input;
  const [client, room] = [connect(input), roomOf(input)];
  if (raw && (before ?? limit) !== undefined)
    throw new Error("--raw takes only --since. Use --json with --before or --limit.");
  if (raw) return printJsonText(await client.readRoom(room, { since: since?.toString() }));
  await printMessages(
    input,
    since === undefined
      ? await client.rooms.search(room, { before, limit })
      : client.rooms.history(room, { since, onLoss }),
  );
}

export async function search(input: Input): Promise<void> {
  const { before, limit } = input;
  await printMessages(
    input,
    await connect(input).rooms.search(roomOf(input), { ...filterOf(input), before, limit }),
  );
}

export async function tail(input: Input): Promise<void> {
  const [client, room] = [connect(input), roomOf(input)];
  // A wrong URL fails here, and is not taken for a restart.
  await client.info();
  await printMessages(
    input,
    client.rooms.follow(room, { ...filterOf(input), ...patiently(), since: input.since, onLoss }),
  );
}

export async function watch(input: Input): Promise<void> {
  const targets = input.args.map((target) => {
    const [, name = target, cursor] = /^(.+):(\d+)$/.exec(target) ?? [];
    return [name, cursor === undefined ? undefined : Number(cursor)] as const;
  });
  const rooms = Object.fromEntries(targets.filter(([name]) => !name.includes("/")));
  const notes = Object.fromEntries(targets.filter(([name]) => name.includes("/")));
  const client = connect(input);
  await client.info();
  for await (const event of client.watch({ rooms, notes, ...patiently(), onLoss })) {
    const line: Piece[] =
      event.type === "message"
        ? [{ text: event.room }, "\t", ...messageLine(input, event.message)]
        : [
            { text: `${event.ns}/${event.key}` },
            "\t",
            { text: event.note?.rev ?? 0, style: "dim" },
            "\t",
            { text: event.note?.value ?? "(no note)" },
          ];
    await print(input, event, ...line);
  }
}

export async function exportRoom(input: Input): Promise<void> {
  const { records } = await connect(input).rooms.export(roomOf(input), input.since);
  await printJsonText(records.map(({ line }) => `${line}\n`).join(""));
}

export async function rooms(input: Input): Promise<void> {
  const client = connect(input);
  let cursor: string | undefined;
  let left = input.limit ?? 50;
  do {
    const page = await client.rooms.list({
      q: input.q,
      kind: input.kind as RoomKind | undefined,
      limit: left,
      cursor,
    });
    for (const listed of page.rooms.slice(0, left)) {
      const { room, lastSeq, idleSeconds, topic } = listed;
      await print(
        input,
        listed,
        { text: room },
        "\t",
        { text: `seq ${lastSeq}, ${formatAge(idleSeconds)} ago`, style: "dim" },
        ...(topic ? ["\t", { text: topic }] : []),
      );
    }
    left -= page.rooms.length;
    cursor = page.nextCursor;
  } while (cursor !== undefined && left > 0);
}
