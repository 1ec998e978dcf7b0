import { roomPlace } from "../../client/internal.ts";
import type { Actions } from "../commands.ts";
import { print } from "../output.ts";
import { connectSigned, roomOf } from "../session.ts";

export const actions: Actions<"ownership"> = {
  async "room claim"(flags, args) {
    const room = roomOf(flags, args);
    await (await connectSigned(flags)).rooms.claim(room);
    await print(flags, { room }, `claimed ${roomPlace(room).label}`);
  },

  async "room allow"(flags, { room, dids: given }) {
    const dids = given.filter((did) => did !== "none");
    await (await connectSigned(flags)).rooms.allow(room, dids);
    const writers = ["you", ...dids].join(" and ");
    await print(flags, { room, dids }, `${roomPlace(room).label} now takes posts from ${writers}`);
  },

  async "room hand-over"(flags, { room, did: owner }) {
    await (await connectSigned(flags)).rooms.handOver(room, owner);
    await print(flags, { room, owner }, `${roomPlace(room).label} now belongs to ${owner}`);
  },
};
