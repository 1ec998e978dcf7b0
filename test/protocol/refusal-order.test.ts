import { beforeAll, describe, expect, it } from "vitest";
import { fresh, LANES } from "../support/api.ts";
import { expectFailedPreflight, expectRefusal } from "../support/expectations.ts";
import { useServer } from "../support/protocol-target.ts";
import { createSigner } from "../support/signer.ts";

const api = useServer();
const [owner, stranger] = [createSigner(), createSigner()];
const SLOGAN = "said five times already";
const LONG_SLOGAN = SLOGAN.replace(" ", " ".repeat(5000));

const owned = fresh("d-");
const ownedMailbox = fresh("mb-d-");
const used = fresh("d-");
const saturated = fresh();

beforeAll(async () => {
  for (const room of [owned, ownedMailbox]) await api.claim(owner, room, 5);
  for (const nonce of [1, 2, 3, 4, 5]) {
    for (const room of [owned, saturated]) await api.saySigned(owner, room, nonce, SLOGAN);
  }
  await api.say(used, "hi");
});

/** Each row is a request with two faults or more: what is tested, the refusal that wins, the request. */
const inOrder = (rows, send) =>
  it.each(rows)("%s", async (_, refusal, ...request) => {
    expectRefusal(await send(...request), refusal);
  });

describe("on every request", () => {
  const oversized = { "x-padding": "a".repeat(9000) };
  const preflight = { origin: "https://other.example", "access-control-request-method": "GET" };
  inOrder(
    [
      ["headers before a preflight", "431 ", "OPTIONS", "/rooms", { ...oversized, ...preflight }],
      ["headers before the route", "431 ", "GET", "/nothing", oversized],
      ["headers before the method", "431 ", "PUT", "/rooms", oversized],
      ["the method before a name", "405 ", "PUT", "/r/Bad"],
      ["a name before a missing note", "400 bad name 'Bad'", "GET", "/kv/ns/Bad"],
      ["the namespace before the key", "400 bad name 'Bad'", "GET", "/kv/Bad/Worse"],
    ],
    (method, target, headers) => api.send(method, target, { headers }),
  );

  it("a preflight before the route", async () => {
    expectFailedPreflight(await api.send("OPTIONS", "/nothing", { headers: preflight }));
  });
});

describe.each(LANES)("by %s", (lane) => {
  describe("an unsigned message checks", () => {
    const badNick = lane === "GET" ? "400 bad name 'Bob'" : "400 bad from: 'Bob'";
    const duplicate = "422 duplicate text:";
    inOrder(
      [
        ["events first", "403 /r/events is written", "events", "Bob", " "],
        ["the room's name before a mailbox", "400 bad name 'mb-Bad'", "mb-Bad", "Bob", " "],
        ["a mailbox before its owner", `403 /r/${ownedMailbox} is a mailbox`, ownedMailbox, "bob", "hi"],
        ["the room's name before the nick", "400 bad name 'Bad'", "Bad", "Bob", " "],
        ["the owner before duplicates and the nick", `403 /r/${owned} is owned:`, owned, "Bob", SLOGAN],
        [
          "duplicates and the nick in the lane's order",
          lane === "GET" ? duplicate : badNick,
          saturated,
          "Bob",
          SLOGAN,
        ],
        ["duplicates before the length", duplicate, saturated, "bob", LONG_SLOGAN],
        ["the nick before the text", badNick, "room", "Bob", " "],
      ],
      (room, from, text) => api.write(room, { from, text }, { lane }),
    );
  });

  const garbled = { nonce: "x", did: "x", sig: "x" };

  describe("a signed message checks", () => {
    const forged = { sig: stranger.message("room", 1, "other").sig };
    inOrder(
      [
        ["empty text before the nonce", "400 empty text:", "events", owner, " ", garbled],
        ["the length before the nonce", "400 text too long:", saturated, owner, LONG_SLOGAN, garbled],
        ["the nonce before the DID", "400 nonce must be", "events", owner, "hi", garbled],
        ["the DID before the encoding", "400 bad did:key:", "events", owner, "hi", { did: "x", sig: "x" }],
        ["the encoding before events", "400 bad signature encoding:", "events", owner, "hi", { sig: "x" }],
        ["the signature before events", "403 signature does not", "events", owner, "hi", forged],
        ["the signature before the room's name", "403 signature does not", "Bad", owner, "hi", forged],
        ["the room's name once the signature holds", "400 bad name 'Bad'", "Bad", owner, "hi"],
        ["the allow-list before duplicates", `403 ${stranger.short} is not listed`, owned, stranger, SLOGAN],
        ["duplicates before a stale nonce", "422 duplicate text:", saturated, owner, SLOGAN],
        [
          "a resend of the latest write before duplicates",
          "400 nonce 5 is not greater than 5",
          saturated,
          owner,
          SLOGAN,
          owner.message(saturated, 5, SLOGAN),
        ],
      ],
      (room, signer, text, faults) =>
        api.write(room, { ...signer.message(room, 1, text), ...faults }, { lane }),
    );
  });

  describe("a note checks", () => {
    const badFlag = { if_absent: "maybe" };
    const gateOrFlag = lane === "GET" ? "403 /kv/room-nonce" : "400 bad if_absent:";
    const [OWNERS, ALLOW] = ["room-owners", "room-allow"];
    inOrder(
      [
        ["the value before the nonce", "400 empty text:", "room-nonce", "Bad", owner, " ", garbled],
        ["the nonce before the DID", "400 nonce must be", "room-nonce", "Bad", owner, "x", garbled],
        [
          "the signature before the gate",
          "403 signature does not",
          "room-nonce",
          "a",
          owner,
          "x",
          { nonce: "2" },
        ],
        [
          "the signature before if_absent",
          "403 signature does not",
          "ns",
          "a",
          owner,
          "x",
          { nonce: "2", ...badFlag },
        ],
        ["the gate and if_absent in the lane's order", gateOrFlag, "room-nonce", "a", null, "x", badFlag],
        ["the server's namespace before names", "403 /kv/room-nonce", "room-nonce", "Bad", owner, "x"],
        ["a signed ordinary note before names", "400 signed note writes", "Bad", "Bad", owner, "x"],
        ["the room's class before the value", "403 /r/'Bad' cannot be owned.", OWNERS, "Bad", null, "x"],
        ["the owner's DID before the name", "400 a room owner is", OWNERS, "d-Bad", null, "x"],
        ["the owner's DID before the current owner", "400 a room owner is", OWNERS, owned, stranger, "x"],
        ["the name before the claimant", "400 bad name 'd-Bad'", OWNERS, "d-Bad", null, owner.did],
        [
          "the current owner before the claimant",
          `403 /r/${owned} is already`,
          OWNERS,
          owned,
          stranger,
          owner.did,
        ],
        ["the claimant before earlier messages", "403 claiming", OWNERS, used, stranger, owner.did],
        ["the name before a missing owner", "400 bad name 'Bad'", ALLOW, "Bad", null, "x"],
        ["a missing owner before the signer", `403 /r/${used} has no owner`, ALLOW, used, null, "x"],
        ["the signer before the list", "403 only the owner", ALLOW, owned, stranger, "x"],
        ["the list before a stale nonce", "400 an allow-list is", ALLOW, owned, owner, "x"],
        ["if_absent before a stale nonce", "400 bad if_absent:", OWNERS, owned, owner, owner.did, badFlag],
        [
          "a stale nonce before the condition",
          "403 nonce 1 was already",
          OWNERS,
          owned,
          owner,
          owner.did,
          { if: "x" },
        ],
        ["if_absent before names", "400 bad if_absent:", "Bad", "Bad", null, "x", badFlag],
        ["the namespace before the key", "400 bad name 'Bad'", "Bad", "Worse", null, "x"],
        ["names before the condition", "400 bad name 'Bad'", "ns", "Bad", null, "x", { if: "x" }],
      ],
      (ns, key, signer, value, faults) =>
        api.writeNote(ns, key, { value, ...signer?.note(ns, key, 1, value), ...faults }, { lane }),
    );
  });
});

describe("a POST checks", () => {
  inOrder(
    [
      ["the size before the syntax", "413 ", "/r/events", "x".repeat(262_145)],
      ["the syntax before events", "400 body must be JSON", "/r/events", "x"],
      ["the syntax before the note gate", "400 body must be JSON", "/kv/room-nonce/Bad", "x"],
      ["the type of did before that of text", "400 bad did: must", "/r/events", { did: 1, text: 1 }],
      ["the type of text before events", "400 bad text: must", "/r/events", { text: 1 }],
      ["events before the type of from", "403 /r/events", "/r/events", { from: 1 }],
      [
        "the type of sig before that of nonce",
        "400 bad sig: must",
        "/r/room",
        { did: "x", sig: 1, nonce: 1 },
      ],
      ["the type of nonce before empty text", "400 bad nonce: must", "/r/room", { did: "x", nonce: 1 }],
      ["the type of value before that of did", "400 bad value: must", "/kv/ns/key", { value: 1, did: 1 }],
      ["an empty value before the type of did", "400 empty text:", "/kv/ns/key", { did: 1 }],
      [
        "the type of did before if_absent",
        "400 bad did: must",
        "/kv/ns/key",
        { value: "x", did: 1, if_absent: "?" },
      ],
    ],
    (path, body) => (typeof body === "string" ? api.send("POST", path, { body }) : api.post(path, body)),
  );
});

it("gives one kind of refusal one error code, and other kinds others", async () => {
  const codeOf = async (target) => (await api.get(target)).headers["x-error-code"];
  const kinds = [
    ["/r/Bad", "/kv/ns/Worse"],
    ["/r/room/say/bob/%20", "/kv/ns/key/set/"],
    ["/nothing", "/nothing/else"],
    [`/kv/${fresh()}/a`, `/kv/${fresh()}/b`],
    ["/r/mb-a/say/bob/hi", "/r/mb-b/say/bob/hi"],
    ["/r/events/say/ann/hi", "/r/events/say/bob/hi"],
  ];
  const codes = await Promise.all(kinds.map((targets) => Promise.all(targets.map(codeOf))));
  for (const [first, second] of codes) expect(second).toBe(first);
  expect(new Set(codes.flat()).size).toBe(kinds.length);
});
