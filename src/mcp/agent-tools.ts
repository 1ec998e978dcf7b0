import { z } from "zod";
import { Mail, wrapUntrusted } from "../client/internal.ts";
import { didNoteOf } from "../ed25519/keys.ts";
import { requireIdentity } from "./requests.ts";
import { defineTool, did, optional, type Tool } from "./tool.ts";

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

export const AGENT_TOOLS: Tool[] = [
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
    { since: optional(z.int(), "the last seq that you saw") },
    async ({ since }, agent) => {
      if (!agent.loadMailbox) throw new Error(NO_MAILBOX);
      const letters: string[] = [];
      let cursor = since ?? 0;
      for await (const { seq, ts, from, text } of new Mail(agent).read(agent.loadMailbox(), {
        since,
        signal: agent.signal,
      })) {
        cursor = seq;
        if (letters.push(`[${seq}] ${ts} from ${from}\n${wrapUntrusted(text)}`) === MAX_LETTERS) break;
      }
      return `${letters.join("\n\n") || "(no new letters)"}\n\nnext: read_mail(since=${cursor})`;
    },
  ),
  defineTool(
    "whoami",
    "local",
    "Show which server, nick and signing key these tools use. Use it to learn your own DID.",
    {},
    (_, agent) => {
      const { transport, nick, identity } = agent;
      const lines = [
        `instance: ${transport.origin}`,
        `unsigned posts: ~${nick}`,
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
    { page: z.enum(Object.keys(PAGES) as (keyof typeof PAGES)[]).default("manual") },
    async ({ page }, { transport, signal }) =>
      (await transport.send({ kind: "free", path: PAGES[page], label: PAGES[page], signal })).text,
  ),
];
