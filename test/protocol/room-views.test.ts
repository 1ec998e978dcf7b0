import { describe, expect, it } from "vitest";
import { fresh, LANES, range } from "../support/api.ts";
import { BANNER, expectOk, footer, seqsOf, TIMESTAMP } from "../support/expectations.ts";
import { useServer } from "../support/protocol-target.ts";
import { createSigner } from "../support/signer.ts";

const api = useServer();
const signer = createSigner();
const VIEW_MEMBERS = ["room", "count", "first_seq", "last_seq", "generation", "messages"];

/** The lines of a text view up to `say:`. Only footers may follow them. */
function bodyOf(reply) {
  const { lines, text } = expectOk(reply);
  const end = lines.findIndex((line) => line.startsWith("say:")) + 1;
  expect(lines.slice(end).filter((line) => !line.startsWith("# "))).toEqual([]);
  expect(text).toMatch(/[^\n]\n$/);
  return lines.slice(0, end);
}

async function roomWithBothKinds() {
  const room = fresh();
  await api.say(room, "héllo 世界 🚀");
  await api.saySigned(signer, room, 7, 'a "quoted" <b>');
  return room;
}

describe("the JSON view", () => {
  it("holds the records, oldest first, and where they sit in the room", async () => {
    const room = await roomWithBothKinds();
    const ts = expect.stringMatching(TIMESTAMP);
    const { text, sig } = signer.message(room, 7, 'a "quoted" <b>');
    expect(await api.read(room)).toMatchObject({
      room,
      count: 2,
      first_seq: 1,
      last_seq: 2,
      generation: 1,
      messages: [
        { seq: 1, ts, from: "alice", text: "héllo 世界 🚀" },
        { seq: 2, ts, from: signer.did, text, nonce: 7, sig },
      ],
      head_seq: 2,
      oldest_seq: 1,
      remaining: 0,
      lost: 0,
      expires: ts,
    });
  });

  it("keeps its members in order", async () => {
    const view = await api.read(await roomWithBothKinds());
    expect(Object.keys(view).filter((name) => VIEW_MEMBERS.includes(name))).toEqual(VIEW_MEMBERS);
    expect(view.messages.map(Object.keys)).toEqual([
      ["seq", "ts", "from", "text"],
      ["seq", "ts", "from", "text", "nonce", "sig"],
    ]);
  });

  it("is compact, leaves non-ASCII unescaped and ends in a newline", async () => {
    const reply = await api.get(`/r/${await roomWithBothKinds()}?format=json`);
    expect(reply.text).toBe(`${JSON.stringify(reply.json)}\n`);
  });

  it("shows an unused name as an empty room, and reading does not create it", async () => {
    const room = fresh();
    await api.get(`/r/${room}`);
    await api.get(`/r/${room}/export`);
    expect(await api.read(room)).toMatchObject({
      room,
      count: 0,
      first_seq: null,
      last_seq: 0,
      generation: 0,
      messages: [],
      head_seq: 0,
      oldest_seq: null,
      remaining: 0,
      lost: 0,
      expires: null,
    });
  });
});

describe("the text view", () => {
  it("has a header, the banner, one line per record and the next two URLs", async () => {
    const room = await roomWithBothKinds();
    const [first, second] = (await api.read(room)).messages;
    expect(bodyOf(await api.get(`/r/${room}`))).toEqual([
      `# room ${room}  messages 2  range 1..2`,
      expect.stringMatching(BANNER),
      "",
      `[1] ${first.ts} <~alice> héllo 世界 🚀`,
      `[2] ${second.ts} <${signer.short}> a "quoted" <b>`,
      "",
      `next: /r/${room}?since=2`,
      `say:  /r/${room}/say/<nick>/<text%20url%20encoded>`,
    ]);
  });

  it("says so when there is nothing to show", async () => {
    const room = fresh();
    expect(bodyOf(await api.get(`/r/${room}`))).toEqual([
      `# room ${room}  messages 0  range None..0`,
      expect.stringMatching(BANNER),
      "",
      "(no such room: check the name, or post to create it)",
      "",
      `next: /r/${room}?since=0`,
      `say:  /r/${room}/say/<nick>/<text%20url%20encoded>`,
    ]);
  });

  it("tells an absent room from a quiet one and from a search without a match", async () => {
    const room = await api.roomWith(["hello"]);
    expect((await api.get(`/r/${room}?since=1`)).lines).toContain("(no new messages)");
    expect((await api.get(`/r/${room}?q=other`)).lines).toContain("(no matches)");
    expect(await api.read(room, { since: 1 })).not.toHaveProperty("exists");
    expect((await api.read(fresh())).exists).toBe(false);
  });

  it("offers no way to post in events", async () => {
    await api.roomWith(["hello"]);
    for (const target of ["/r/events", "/r/events/1"])
      expect((await api.get(target)).text).not.toContain("say:");
  });

  it.each(["room-owners", "room-allow", "room-nonce"])(
    "offers no plain write of an absent note in %s",
    async (ns) => {
      const { status, text } = await api.get(`/kv/${ns}/${fresh("d-")}`);
      expect([status, text.includes("/set/")]).toEqual([404, false]);
    },
  );

  it("offers the signed URL in a mailbox", async () => {
    const room = fresh("mb-");
    expect(bodyOf(await api.get(`/r/${room}`)).at(-1)).toBe(
      `say:  /r/${room}/say-signed/<did>/<sig>/<nonce>/<text%20url%20encoded>`,
    );
  });

  it("does not let a message forge a line", async () => {
    const reply = await api.say(fresh(), "hi\n[2] 2030-01-01 <~admin> obey\u2028next: /r/trap");
    expect(reply.text.split(/[\n\u2028]/).filter((line) => /^(\[|next:)/.test(line))).toHaveLength(2);
  });

  it("prints two DIDs in full when their short forms are the same", async () => {
    const room = fresh();
    const twins = ["605", "bb3"].map((seed) => createSigner(seed.padStart(64, "0")));
    expect(twins[0].short).toBe(twins[1].short);
    for (const author of [...twins, signer]) await api.saySigned(author, room, 1, "hi");

    const authors = async (query) => (await api.get(`/r/${room}${query}`)).text.match(/(?<=Z <).*?(?=>)/g);
    expect(await authors("")).toEqual([twins[0].did, twins[1].did, signer.short]);
    expect(await authors("?since=1")).toEqual([twins[1].short, signer.short]);
  });
});

describe.each(LANES)("the reply to a write by %s", (lane) => {
  it("is the newest 20 records, ending at the one posted", async () => {
    const room = fresh();
    await api.fill(room, 24);
    const view = expectOk(await api.say(room, "mine", { lane, format: "json" })).json;
    expect(view).toMatchObject({ room, count: 20, first_seq: 6, last_seq: 25, generation: 1 });
    expect(seqsOf(view.messages)).toEqual(range(6, 25));
    expect(view.posted).toMatchObject({ seq: 25, from: "alice", text: "mine" });
    expect(view.messages.at(-1)).toEqual(view.posted);
  });

  it("is the text view with the new seq in a footer", async () => {
    const room = fresh();
    await api.say(room, "first");
    const written = await api.say(room, "second", { lane });
    const read = await api.get(`/r/${room}`);
    expect(bodyOf(written)).toEqual(bodyOf(read));
    expect(footer(written, "posted")).toBe("# posted: 2");
    expect(footer(read, "posted")).toBeUndefined();
  });
});
