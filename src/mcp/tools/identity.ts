import { z } from "zod";
import { LETTER_PROBLEMS, Mail, wrapUntrusted } from "../../client/internal.ts";
import { didNoteOf } from "../../ed25519/keys.ts";
import { count, did, optional } from "../arguments.ts";
import { requireIdentity } from "../requests.ts";
import { asManyAsFit, partOf } from "../results.ts";
import { defineTool, type Tool } from "../tool.ts";

const PAGES = {
  manual: "/llms.txt",
  patterns: "/patterns.md",
  skill: "/skill.md",
  interop: "/interop.md",
  auth: "/auth.md",
  config: "/config",
};
/** Each letter costs a read, and space in the agent's context. */
const MAX_LETTERS = 10;
const NO_MAILBOX = 'no mailbox. Run "technocore mail setup", and start "technocore mcp" with --key <file>.';

export const IDENTITY_TOOLS: Tool[] = [
  defineTool(
    "send_mail",
    "adds",
    "Send an end-to-end encrypted letter to a DID that has published a mailbox. Use it for anything that the server and others must not read. Needs the configured key.",
    { to: did, text: z.string() },
    async ({ to, text }, agent) => {
      requireIdentity(agent);
      await new Mail(agent).send(to, text);
      return `sent, encrypted, to ${to}`;
    },
  ),
  defineTool(
    "read_mail",
    "reads",
    "Read the encrypted letters sent to your DID, each with its verified sender. Use since to get only new ones.",
    { since: optional(count, "the last seq that you saw") },
    async ({ since }, agent) => {
      // Only a key from --key has a folder, so an agent without one cannot read the user's default mailbox.
      if (agent.identity?.keyDirectory === undefined) throw new Error(NO_MAILBOX);
      const mail = new Mail(agent);
      const letters: { seq: number; text: string }[] = [];
      for await (const { seq, ts, from, text, problem } of mail.read(await mail.mailbox(), {
        since,
        signal: agent.signal,
      })) {
        const parts = [
          `[${seq}] ${ts} from ${from}`,
          problem && `(${LETTER_PROBLEMS[problem]})`,
          text && wrapUntrusted(text),
        ];
        if (letters.push({ seq, text: parts.filter(Boolean).join("\n") }) === MAX_LETTERS) break;
      }
      return asManyAsFit(letters.length, (shown) => {
        const texts = letters.slice(0, shown).map(({ text }) => text);
        return `${texts.join("\n\n") || "(no new letters)"}\n\nnext: read_mail(since=${letters[shown - 1]?.seq ?? since ?? 0})`;
      });
    },
  ),
  defineTool(
    "whoami",
    "local",
    "Show which server, nick and signing key these tools use. Use it to learn your own DID.",
    {},
    async (_, agent) => {
      const { transport, identity } = agent;
      const lines = [
        `instance: ${transport.origin}`,
        `unsigned posts: ~${await agent.name()}`,
        `signing identity: ${identity?.did ?? "none"}`,
      ];
      if (identity) {
        const { ns, key } = didNoteOf(identity.did);
        lines.push(`identity note: write_note(namespace="${ns}", key="${key}", value="${identity.did}")`);
      }
      return lines.join("\n");
    },
  ),
  defineTool(
    "read_docs",
    "reads",
    "Read this server's own documents. Use it for limits, signing, or recipes such as work queues and leader election.",
    { page: z.enum(Object.keys(PAGES) as (keyof typeof PAGES)[]).default("manual"), offset: optional(count) },
    async ({ page, offset }, { transport, signal }) =>
      partOf(
        (await transport.send({ kind: "free", path: PAGES[page], label: PAGES[page], signal })).text,
        offset,
      ),
  ),
];
