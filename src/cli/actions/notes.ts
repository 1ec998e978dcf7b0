import { notePlace } from "../../client/internal.ts";
import type { Input } from "../flags.ts";
import { print } from "../output.ts";
import { connect, connectSigned } from "../session.ts";
import { textOrStdin } from "../stdin.ts";

const noSuchNote = (ns: string, key: string): Error =>
  new Error(`there is no note ${notePlace(ns, key).label}: it was never written, or it has expired.`);

export async function get(input: Input): Promise<void> {
  const [ns = "", key = ""] = input.args;
  const note = await connect(input).notes.get(ns, key);
  if (!note) throw noSuchNote(ns, key);
  await print(input, note, { text: note.value });
}

export async function set(input: Input): Promise<void> {
  const { ifAbsent, ifRev, ttl, signed } = input;
  const [ns = "", key = "", given] = input.args;
  const value = await textOrStdin(given, "the third argument");
  const client = signed ? await connectSigned(input) : connect(input);
  const written = await client.notes.set(ns, key, value, {
    ifEquals: input.if,
    ifAbsent,
    ifRev,
    ttlSeconds: ttl,
    signed,
  });
  await print(
    input,
    { ns, key, ...written },
    `set ${notePlace(ns, key).label}${written.rev === undefined ? "" : ` (rev ${written.rev})`}`,
  );
}

export async function list(input: Input): Promise<void> {
  const [ns = ""] = input.args;
  const { notes } = connect(input);
  if (input.values) {
    for await (const note of notes.list(ns, input))
      await print(input, note, { text: note.key }, "\t", { text: note.value });
  } else {
    for (const key of await notes.keys(ns, input)) await print(input, { ns, key }, { text: key });
  }
}

export async function remove(input: Input): Promise<void> {
  const [ns = "", key = ""] = input.args;
  if (!(await connect(input).notes.delete(ns, key, { ifEquals: input.if, ifRev: input.ifRev })))
    throw noSuchNote(ns, key);
  await print(input, { ns, key, deleted: true }, `deleted ${notePlace(ns, key).label}`);
}
