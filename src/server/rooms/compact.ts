import { compactLines } from "../../protocol/team/compact.ts";
import { UNTRUSTED_BANNER } from "../../protocol/wire.ts";
import { toUtf8, type Utf8 } from "../../store/utf8.ts";
import type { Call } from "../http/call.ts";
import { carry } from "../http/target.ts";
import { pagingFooters, type RoomView, timelineQuery, whyEmpty } from "./view.ts";

/** A room in `format=compact`. Its links keep the format, and `next:` keeps the wait too. */
export function renderCompact(view: RoomView, { query, prefix }: Call, footers = ""): Utf8 {
  const { name, room, records, lastSeq } = view;
  const carried = `${view.carried ?? ""}&format=compact`;
  const lines = compactLines(
    records.map((record) => ({ ...record.decode(), room: name })),
    { prefix },
  );
  const messages = lines.length > 0 ? `${UNTRUSTED_BANNER}\n${lines.join("\n")}` : whyEmpty(view);
  const next = `${prefix}/r/${name}?since=${lastSeq}${timelineQuery(room)}${carry(query, ["wait"])}${carried}`;
  return toUtf8(`${messages}\nnext: ${next}\n${pagingFooters({ ...view, carried }, prefix)}${footers}`);
}
