import { loadMailbox } from "../../client/internal.ts";
import type { Input } from "../flags.ts";
import { messageLine, print, printLine } from "../output.ts";
import { keyDirectory, publish } from "../own-note.ts";
import { connect, connectSigned } from "../session.ts";
import { textOrStdin } from "../stdin.ts";

export async function setup(input: Input): Promise<void> {
  const published = await publish(input, (dids, previous) => {
    const { room, publicKeyB64u } = loadMailbox({ directory: keyDirectory(input), create: true });
    return dids.register({ mailbox: room, x25519: publicKeyB64u, previous });
  });
  await print(input, published, `others can now send mail to ${published.did}`);
}

export async function send(input: Input): Promise<void> {
  const [to = ""] = input.args;
  const text = await textOrStdin(input.text, "--text <text>");
  await (await connectSigned(input)).mail.send(to, text, input);
  await print(input, { to }, `sent, encrypted, to ${to}`);
}

export async function read(input: Input): Promise<void> {
  const mailbox = loadMailbox({ directory: keyDirectory(input) });
  // The room's key is left out: it is key material.
  for await (const { seq, ts, from, text } of connect(input).mail.read(mailbox, input)) {
    // Further lines are indented, so that a letter cannot pass for the start of another.
    const [first = "", ...rest] = text.trimEnd().split(/\r?\n/);
    await print(input, { seq, ts, from, text }, ...messageLine(input, { seq, ts, from, text: first }));
    for (const line of input.json ? [] : rest) await printLine("\t", { text: line });
  }
}
