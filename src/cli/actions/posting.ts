import { roomPlace } from "../../client/internal.ts";
import type { Input } from "../flags.ts";
import { print } from "../output.ts";
import { connect, connectSigned, nickOf, roomOf } from "../session.ts";
import { textOrStdin } from "../stdin.ts";

export async function say(input: Input): Promise<void> {
  const { signed, id, re } = input;
  const args = [...input.args];
  const room = roomOf({ ...input, args: input.room === undefined ? args.splice(0, 1) : [] });
  const texts = input.text === undefined ? args : [input.text, ...args];
  if (texts.length > 1)
    throw new Error("there is more than one text. Put quotes around a text that has spaces.");
  const text = await textOrStdin(texts[0], "an argument or with --text <text>");
  const nick = signed ? undefined : nickOf(input);
  const posted = await (signed ? await connectSigned(input) : connect(input)).rooms.post(room, text, {
    nick,
    id,
    re,
  });
  await print(
    input,
    { room, ...posted },
    `sent (${signed ? `signed, nonce ${posted.nonce}` : `as ${nick}`}): ${posted.text}`,
  );
}

export async function checkin(input: Input): Promise<void> {
  const room = roomOf(input);
  const text = await textOrStdin(input.text ?? "checkin", "--text <text>");
  const posted = await (await connectSigned(input)).rooms.post(room, text);
  await print(input, { room, ...posted }, `checked in (nonce ${posted.nonce}): ${posted.text}`);
}

export async function claim(input: Input): Promise<void> {
  const room = roomOf(input);
  await (await connectSigned(input)).rooms.claim(room);
  await print(input, { room }, `claimed ${roomPlace(room).label}`);
}

export async function allow(input: Input): Promise<void> {
  const [room = "", ...given] = input.args;
  const dids = given.filter((did) => did !== "none");
  await (await connectSigned(input)).rooms.allow(room, dids);
  await print(
    input,
    { room, dids },
    `${roomPlace(room).label} now takes posts from ${["you", ...dids].join(" and ")}`,
  );
}

export async function handOver(input: Input): Promise<void> {
  const [room = "", owner = ""] = input.args;
  await (await connectSigned(input)).rooms.handOver(room, owner);
  await print(input, { room, owner }, `${roomPlace(room).label} now belongs to ${owner}`);
}
