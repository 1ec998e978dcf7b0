import { DID_PREFIX, shortDid } from "../did.ts";
import type { RoomRecord } from "../record.ts";
import { formatSize } from "../units.ts";
import { tokenReserving } from "./mentions.ts";

// The compact view, which spends the fewest of an agent's tokens on each message.

type Shown = Pick<RoomRecord, "seq" | "ts" | "from" | "text" | "by" | "body"> & { room: string };

export const bodyLine = (bytes: number, path: string): string => `# body: ${formatSize(bytes)} ${path}/body`;

/**
 * Lines such as `12 09:14 ~ann: text`, with the UTC date and time only where they change.
 * @param options `withRooms` puts each message's room before its seq. `prefix` goes before each path.
 */
export function compactLines(messages: readonly Shown[], { withRooms = false, prefix = "" } = {}): string[] {
  const dids = new Set(messages.map(({ from }) => from).filter((from) => from.startsWith(DID_PREFIX)));
  const shortDids = Array.from(dids, shortDid);
  const writer = ({ from, by }: Shown): string => {
    const isOwnName = tokenReserving({ get: (name) => name === by }, from) !== undefined;
    const token = by === undefined || isOwnName ? "" : ` (by ${by})`;
    if (!dids.has(from)) return `~${from}${token}`;
    // A short DID is easy to imitate, so one that stands for two keys is shown in full.
    const short = shortDid(from);
    return (shortDids.indexOf(short) === shortDids.lastIndexOf(short) ? short : from) + token;
  };

  let [lastDate, lastTime] = ["", ""];
  return messages.flatMap((message) => {
    const { room, seq, ts, text, body } = message;
    const [date, time] = [ts.slice(0, 10), ts.slice(11, 16)];
    const when = date !== lastDate ? `${date} ${time} ` : time !== lastTime ? `${time} ` : "";
    [lastDate, lastTime] = [date, time];
    const line = `${withRooms ? `${room}/` : ""}${seq} ${when}${writer(message)}: ${text}`;
    return body ? [line, bodyLine(body.bytes, `${prefix}/r/${room}/${seq}`)] : line;
  });
}
