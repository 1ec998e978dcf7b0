import { loadMailbox } from "../../client/internal.ts";
import type { Actions } from "../commands.ts";
import { textOrStdin } from "../input.ts";
import { messageLine, print, printDetails } from "../output.ts";
import { keyDirectory, publish } from "../own-note.ts";
import { connect, connectSigned } from "../session.ts";

export const actions: Actions<"mail"> = {
  async "mail setup"(flags) {
    const published = await publish(flags, (dids, previous) => {
      const { room, publicKeyB64u } = loadMailbox({ directory: keyDirectory(flags), create: true });
      return dids.register({ mailbox: room, x25519: publicKeyB64u, previous });
    });
    await print(flags, published, `others can now send mail to ${published.did}`);
  },

  async "mail send"(flags, { did: to }) {
    const text = await textOrStdin(flags.text, "--text <text>");
    await (await connectSigned(flags)).mail.send(to, text, flags);
    await print(flags, { to }, `sent, encrypted, to ${to}`);
  },

  async "mail read"(flags) {
    const mailbox = loadMailbox({ directory: keyDirectory(flags) });
    // Only these members are printed, because a letter also carries a secret room key.
    for await (const { seq, ts, from, text } of connect(flags).mail.read(mailbox, flags)) {
      // Further lines are indented, so that a letter cannot fake the start of another.
      const [first = "", ...rest] = text.trimEnd().split(/\r?\n/);
      await print(flags, { seq, ts, from, text }, ...messageLine(flags, { seq, ts, from, text: first }));
      for (const line of rest) await printDetails(flags, ["\t", { text: line }]);
    }
  },
};
