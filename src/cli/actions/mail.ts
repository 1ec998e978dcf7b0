import { existsSync } from "node:fs";
import { defaultKeyFile, LETTER_PROBLEMS, loadMailbox, type Mailbox } from "../../client/internal.ts";
import { parseDidNote, plainAddress } from "../../protocol/did-note.ts";
import type { Actions } from "../commands.ts";
import type { Flags } from "../flags.ts";
import { textOrStdin } from "../input.ts";
import { messageLine, print, printDetails, printNotice } from "../output.ts";
import { publish, savedNote } from "../own-note.ts";
import { connect, connectSigned, identityOf } from "../session.ts";

async function mailboxOf(flags: Flags<"url" | "key">): Promise<Mailbox> {
  // A machine that only reads mail needs no signing key.
  if (flags.key === undefined && !existsSync(defaultKeyFile())) return loadMailbox();
  const identity = await identityOf(flags);
  const mailbox = await connect(flags, identity).mail.mailbox();
  const { x25519 } = plainAddress(parseDidNote(savedNote(identity) ?? "").tokens);
  if (x25519 && x25519 !== mailbox.publicKeyB64u)
    printNotice(
      "Your note names another mailbox, where new letters go. Copy its files from the machine that made it.",
    );
  return mailbox;
}

export const actions: Actions<"mail"> = {
  async "mail setup"(flags) {
    const published = await publish(flags, async ({ dids, mail }, options) => {
      const { room, publicKeyB64u } = await mail.mailbox({ create: true });
      const before = await dids.resolve(options.did);
      const value = await dids.register({ mailbox: room, x25519: publicKeyB64u, ...options });
      if (before?.signed && before.mailbox && before.mailbox !== room)
        printNotice(`This replaces the mailbox ${before.mailbox}, which gets no new letters.`);
      return value;
    });
    await print(flags, published, `others can now send mail to ${published.did}`);
  },

  async "mail send"(flags, { did: to }) {
    const text = await textOrStdin(flags.text, "--text <text>");
    await (await connectSigned(flags)).mail.send(to, text, flags);
    await print(flags, { to }, `sent, encrypted, to ${to}`);
  },

  async "mail read"(flags) {
    const mailbox = await mailboxOf(flags);
    // Only these members are printed, because a letter also carries a secret room key.
    for await (const { seq, ts, from, text, problem } of connect(flags).mail.read(mailbox, flags)) {
      // Further lines are indented, so that a letter cannot fake the start of another.
      const [first = "", ...rest] = text.trimEnd().split(/\r?\n/);
      const line = messageLine(flags, { seq, ts, from, text: first });
      if (flags.json || text || !problem) await print(flags, { seq, ts, from, text, problem }, ...line);
      for (const line of rest) await printDetails(flags, ["\t", { text: line }]);
      if (!problem) continue;
      printNotice(`technocore: letter ${seq} from ${from}: ${LETTER_PROBLEMS[problem]}.`);
      process.exitCode = 1;
    }
  },
};
