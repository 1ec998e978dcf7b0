import { expect } from "vitest";
import { LANES, range } from "../../support/api.ts";
import { isLong } from "../../support/soak.ts";
import { nonceScope } from "./notes.ts";
import { BODIES, NICKS, NOTES, OWNABLE, ROOMS, SIGNERS, sizeOf } from "./terms.ts";

/** One text to the duplicate filter. */
const SAME_TEXTS = [
  "The Straße is closed",
  "the  STRASSE is closed",
  "Ｔhe straße is closed &ref=422-1a-beef",
];

/** Each move does one thing to both the server and the model, and compares what they say. */
export function writeMoves(session) {
  const { model, api } = session;
  const { pick, upTo } = session.random;
  let lastSigned;
  const someText = () =>
    upTo(4) === 0
      ? pick(SAME_TEXTS)
      : `${pick(["", "", "re:1 ", "re:12 ", "@Bob, ", "@cy @observer ", "@all "])}${"é".repeat(pick([0, 0, 0, 300, 1500]) * (1 + upTo(20) / 100))}t${upTo(3)}`;
  const someBody = () => (model.isTeam() && upTo(3) === 0 ? { body: pick(BODIES) } : {});
  const someReply = (name) => (upTo(4) === 0 ? `re:${model.room(name).head} ` : "");
  const someId = () => pick([{}, {}, {}, { id: `i${upTo(5)}` }]);
  const nearby = (last) => Math.max(0, last + pick([-1, 0, 1, 1, 1, 1, 5]));
  const someCondition = (note) =>
    pick([
      {},
      {},
      {},
      { if: pick(["v0", "v1"]) },
      { if_rev: String(pick([note?.rev ?? 0, upTo(session.lastRev)])) },
    ]);
  const options = () => ({ lane: pick(LANES), format: "json" });

  function follow(name, fields, reply) {
    if (session.agree(reply, model.say(name, fields, reply.status === 422)))
      expect(reply.json.posted.seq).toBe(model.firstWith(name, fields)?.seq ?? model.room(name).head);
  }

  async function say(name, fields) {
    const reply = await session.asAnyone(true, (caller) => caller.write(name, fields, options()));
    if (reply) follow(name, { ...fields, by: reply.by }, reply);
    await session.followTrims();
  }

  async function set(ns, key, fields) {
    const reply = await session.asAnyone(true, (caller) => caller.writeNote(ns, key, fields, options()));
    if (!reply || !session.agree(reply, model.notes.set(ns, key, { ...fields, by: reply.by }))) return;
    await session.followRevs();
    expect(reply.json.rev).toBe(model.notes.get(ns, key).rev);
    if (ns.startsWith("room-")) {
      const spent = model.lastNonce(nonceScope(ns, key), model.notes.owner(key));
      expect(await api.note("room-nonce", key)).toBe(String(Math.max(0, spent)));
    }
  }

  return {
    say: (name = pick(ROOMS)) =>
      say(name, { from: pick(NICKS), text: someReply(name) + someText(), ...someId(), ...someBody() }),
    saySigned(name = pick(ROOMS)) {
      const signer = pick(SIGNERS);
      const nonce = nearby(model.lastNonce(name, signer.did));
      lastSigned = [name, { ...signer.message(name, nonce, someText()), ...someId() }];
      return say(...lastSigned);
    },
    resend: () => lastSigned && say(...lastSigned),
    async burst() {
      const name = pick(["lobby", "e-brief", "p-hidden"]);
      // The quick form must go the same way each time. So its writes are alike but for a number, and stay
      // under the total, where upkeep could come between them.
      const [alike, mark] = [
        someText(),
        pick([() => "", (number) => ` #${number}`, (number) => ` #${number}`]),
      ];
      const writes = range(10, 10 + upTo(30)).map((number) => ({
        from: "ann",
        // Whom a reply reaches would depend on when in the burst its question is trimmed.
        text: (isLong ? someText() : alike + mark(number)).replace("re:", "on:"),
      }));
      const most = model.roomBytes() + sizeOf(writes) + 120 * (writes.length + 1);
      // The model learns of trims only after the burst, too late to tell which writes a full store refuses.
      const ring = model.operator.policy(name).max_bytes ?? model.settings.maxRoomBytes;
      const isUnpredictable = !isLong || (!model.trimsWhenFull() && ring < Infinity);
      if (isUnpredictable && most >= model.settings.maxTotalRoomBytes) return;
      const replies = await Promise.all(
        writes.map((each) => api.write(name, each, { format: "json", ack: 1 })),
      );
      // Whatever refused one of them still holds after the last has landed.
      const seqOf = (index) =>
        replies[index].status === 200 ? replies[index].json.posted.seq : Number.MAX_VALUE;
      for (const index of [...writes.keys()].sort((a, b) => seqOf(a) - seqOf(b)))
        follow(name, { ...writes[index], by: "observer" }, replies[index]);
      await session.followTrims();
    },
    set([ns, key] = pick(NOTES)) {
      const condition = pick([someCondition(model.notes.get(ns, key)), {}, { if_absent: "1" }]);
      const lease = pick([{}, {}, { ttl: pick(["0.5", "30", "600"]) }]);
      return set(ns, key, {
        value: pick(["v0", "v1", "v0", "v1", "é".repeat(100)]),
        ...condition,
        ...lease,
        ...someBody(),
      });
    },
    setSigned() {
      const room = pick([...OWNABLE, ...OWNABLE, "lobby"]);
      const signer = pick([
        pick(SIGNERS),
        SIGNERS.find(({ did }) => did === model.notes.owner(room)) ?? SIGNERS[0],
      ]);
      const [ns, key, value] = pick([
        ["room-owners", room, signer.did],
        ["room-owners", room, pick(SIGNERS).did],
        ["room-allow", room, pick(["none", pick(SIGNERS).did, `${SIGNERS[1].did} ${SIGNERS[2].did}`])],
        ["topic", room, "v1"],
        [...SIGNERS[0].home, "v1"],
      ]);
      const nonce = nearby(model.lastNonce(nonceScope(ns, key), signer.did));
      return set(ns, key, {
        ...signer.note(ns, key, nonce, value),
        ...someCondition(model.notes.get(ns, key)),
      });
    },
    async delete([ns, key] = pick(NOTES)) {
      const condition = someCondition(model.notes.get(ns, key));
      const reply = await session.asAnyone(true, (caller) =>
        caller.deleteNote(ns, key, condition, options()),
      );
      if (reply) session.agree(reply, model.notes.delete(ns, key, condition));
      await session.settle();
    },
  };
}
