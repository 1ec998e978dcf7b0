import { notePlace } from "../../client/internal.ts";
import type { Actions } from "../commands.ts";
import { printBody, printWriteNotices, readContent } from "../content.ts";
import { print } from "../output.ts";
import { connect, connectSigned } from "../session.ts";

const noSuchNote = (ns: string, key: string): Error =>
  new Error(`there is no note ${notePlace(ns, key).label}: it was never written, or it has expired.`);

export const actions: Actions<"notes"> = {
  async "note set"(flags, { ns, key, value: given }) {
    const { ifAbsent, ifRev, ttl, signed } = flags;
    const client = signed ? await connectSigned(flags) : connect(flags);
    const { text, body } = await readContent(client, flags, given, "the third argument", { exact: !signed });
    const options = { ifEquals: flags.if, ifAbsent, ifRev, ttlSeconds: ttl, signed, body };
    const written = await client.notes.set(ns, key, text, options);
    printWriteNotices(written);
    const rev = written.rev === undefined ? "" : ` (rev ${written.rev})`;
    await print(flags, { ns, key, ...written }, `set ${notePlace(ns, key).label}${rev}`);
  },

  async "note get"(flags, { ns, key }) {
    const note = await connect(flags).notes.get(ns, key);
    if (!note) throw noSuchNote(ns, key);
    if (!flags.json && (note.body || flags.raw)) await printBody(flags, note.value);
    else await print(flags, note, { text: note.value });
  },

  async "note list"(flags, { ns }) {
    const { notes } = connect(flags);
    if (flags.values) {
      for await (const note of notes.list(ns, { prefix: flags.prefix, bodies: flags.json === true }))
        await print(flags, note, { text: note.key }, "\t", { text: note.value });
    } else {
      for (const key of await notes.keys(ns, flags)) await print(flags, { ns, key }, { text: key });
    }
  },

  async "note delete"(flags, { ns, key }) {
    if (!(await connect(flags).notes.delete(ns, key, { ifEquals: flags.if, ifRev: flags.ifRev })))
      throw noSuchNote(ns, key);
    await print(flags, { ns, key, deleted: true }, `deleted ${notePlace(ns, key).label}`);
  },
};
