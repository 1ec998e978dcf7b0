import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  type FeedMessage,
  type PollOptions,
  pause,
  type TechnocoreClient,
  TechnocoreError,
} from "../client/internal.ts";

/** The pauses after a message's first, second and later failures. It is skipped when they are used up. */
const PAUSES_MS = [1000, 2000, 4000, 8000];
/** The codes with which a shell says that it cannot run a command. That is no fault of the message. */
const CANNOT_RUN = [126, 127];
/** So many messages in a row, each arriving soon after the one before was answered, count as an endless exchange. */
const EXCHANGE = { messages: 50, gapMs: 10 * 60_000 };

export interface ExecOptions {
  client: TechnocoreClient;
  command: string;
  polling: PollOptions;
  report(problem: unknown): void;
}

/** Runs a shell command for each message in an inbox, in order, for ever. The message is JSON on its stdin. */
export async function execForEach(options: ExecOptions): Promise<void> {
  let exchange = { count: 0, since: "", lastRunAt: 0 };
  // Each page is acknowledged when the next is asked for.
  for await (const { messages } of options.client.inbox.pages({ limit: 1, ...options.polling })) {
    for (const message of messages) {
      const gapMs = Date.parse(message.ts) - exchange.lastRunAt;
      const isLong = exchange.count >= EXCHANGE.messages;
      if (isLong) await checkNotAnswering(options, exchange.since);
      if (isLong || gapMs < 0 || gapMs > EXCHANGE.gapMs)
        exchange = { count: 0, since: message.ts, lastRunAt: 0 };
      exchange = { ...exchange, count: exchange.count + 1, lastRunAt: Date.now() };
      await handle(message, options);
    }
  }
}

async function handle(message: FeedMessage, { command, report }: ExecOptions): Promise<void> {
  const label = `${message.room}/${message.seq}`;
  for (const pauseMs of [...PAUSES_MS, undefined]) {
    const child = spawn(command, { shell: true, stdio: ["pipe", "inherit", "inherit"] });
    // A command need not read its input.
    child.stdin.on("error", () => {}).end(`${JSON.stringify(message)}\n`);
    const [code, signal] = await once(child, "exit");
    if (code === 0) return;
    if (CANNOT_RUN.includes(code))
      throw new TechnocoreError(`the shell cannot run the command (exit ${code}). ${label} stays unread.`);
    const failure = `the command failed for ${label} (${signal ?? `exit ${code}`})`;
    if (pauseMs === undefined)
      return report(`${failure}, ${PAUSES_MS.length + 1} times. That message is skipped.`);
    report(`${failure}. Trying again in ${pauseMs / 1000} s.`);
    await pause(pauseMs);
  }
}

/** A notifier may run without end. A command that posts an answer to nearly every message may not. */
async function checkNotAnswering({ client }: ExecOptions, after: string): Promise<void> {
  const name = await client.name();
  const { messages } = await client.feed.read({ from: name, after, limit: EXCHANGE.messages });
  if (messages.length >= EXCHANGE.messages - 1)
    throw new TechnocoreError(
      `${name} has answered ${EXCHANGE.messages} messages in a row, each of which followed its last answer. That looks like an endless exchange, so the rest stay unread. Run this again to go on.`,
    );
}
