import { expect, test } from "vitest";
import { ADMIN_REPLIES, REPLIES, TEAM_REPLIES } from "../../src/protocol/shapes.ts";
import { bearer, operate } from "../operations/operator.ts";
import { expectOk } from "../support/expectations.ts";
import { createSigner } from "../support/signer.ts";

const SHAPES = { ...REPLIES, ...TEAM_REPLIES, ...ADMIN_REPLIES };
const json = { format: "json" };

test("replies have their shapes, with no member beyond them", async () => {
  const { api, admin, newToken } = await operate({ maxWait: 0.01 });
  const seen = {};
  const check = (name, reply) => {
    // Parsing drops unknown members, so one that the shape lacks makes the two differ.
    expect(SHAPES[name].parse(reply), name).toEqual(reply);
    seen[name] = { ...seen[name], ...reply };
    if (name.startsWith("Room")) for (const message of reply.messages ?? []) check("Message", message);
  };
  const signer = createSigner();

  check("RoomWritten", expectOk(await api.say("room", "one", json)).json);
  check("RoomWritten", await api.json("/r/room/say/nick/two", { ack: 1 }));
  check("RoomView", expectOk(await api.saySigned(signer, "room", "9".repeat(19), "three", json)).json);
  const { room, seq, ...erasure } = await admin("redact", { room: "room", seq: 1 });
  check("Erasure", erasure);
  for (const query of [
    {},
    { before: 3, limit: 1 },
    { since: 3, wait: 1 },
    { since: 1, tl: "0000" },
    { Since: 1 },
    { standing: 1 },
  ])
    check("RoomView", await api.read("room", query));
  check("RoomView", await api.read("absent"));
  check("Receipt", await api.json("/r/room/2/receipt"));
  check("Directory", await api.rooms());

  check("NoteWritten", await api.put("ns", "key", "value", { ttl: 60 }));
  const { rev } = await api.readNote("ns", "key");
  check("Note", await api.readNote("ns", "key", { since: rev, wait: 1, cursor: 1 }));
  expectOk(await api.claim(signer, "d-room"));
  check("Note", await api.readNote("room-owners", "d-room"));
  for (const query of [{}, { values: 1 }]) check("KeyList", await api.json("/kv/ns", query));
  check("NoteDeleted", await api.json("/kv/ns/key/delete"));
  check("News", await api.watch({ r: "room:0", kv: `ns/key:${rev}` }));
  check("News", await api.watch({ r: "room", wait: 1 }));

  await newToken("member");
  await admin("ban", { target: signer.did });
  await admin("freeze", { room: "room" });
  check("Controls", await admin("controls"));
  const audit = await admin("audit");
  expect(audit).toMatchObject(SHAPES.Audit.parse(audit));

  const team = await operate({ profile: "team", maxWait: 0.01 });
  const ann = team.api.withHeaders(bearer(await team.newToken("ann")));
  check("RoomWritten", await ann.json("/r/dev/say/ann/%40bob", { body: "a\nb", bridged: 1 }));
  check("RoomWritten", await ann.json("/r/dev/say/ann/%40bob", { ack: 1 }));
  check("RoomView", await ann.json("/r/new/say/ann/%40nobody"));
  check("NoteWritten", await ann.json("/kv/todo/one/set/work", { body: "a\nb" }));
  for (const [name, path, query] of [
    ["Note", "/kv/todo/one"],
    ["Feed", "/feed"],
    ["Inbox", "/inbox/bob"],
    ["Claims", "/claims/files/take/ann", { path: "src" }],
    ["AllClaims", "/claims"],
    ["NextTask", "/claims/todo/next/ann"],
    ["Start", "/start/ann"],
    ["NextTask", "/claims/todo/next/ann", { done: "one", wait: 1 }],
    ["Claims", "/claims/todo"],
    ["Names", "/names"],
    ["Namespaces", "/kv"],
  ])
    check(name, await ann.json(path, query));

  // Only a search of many megabytes gives `partial`.
  for (const name of ["Message", "RoomView", "Note", "KeyList", "News", "Directory"]) {
    const unseen = Object.keys(SHAPES[name].shape).filter((key) => !(key in seen[name]) && key !== "partial");
    expect(unseen, `members of ${name} that no reply had`).toEqual([]);
  }
});

test("refusals carry their details in a header", async () => {
  const { api } = await operate();
  const signer = createSigner();
  const details = async (reply) => JSON.parse((await reply).headers["x-error-details"]);
  const last = "9".repeat(19);
  expectOk(await api.saySigned(signer, "p-room", last, "hi"));
  expect(await details(api.saySigned(signer, "p-room", 7, "hi"))).toEqual({ nonce: "7", last_nonce: last });
  expect(await details(api.saySigned(signer, "p-room", last, "hi"))).toEqual({
    nonce: last,
    last_nonce: last,
    stored_seq: 1,
  });
  expect(await details(api.get("/r/p-room/5"))).toEqual({ head_seq: 1 });

  expectOk(await api.claim(signer, "d-room", 5));
  expect(await details(api.claim(signer, "d-room", 4))).toEqual({ nonce: "4", last_nonce: "5" });

  expect(await details(api.writeNote("ns", "key", { value: "new", if: "old" }))).toEqual({ rev: 0 });
  const value = "🚀".repeat(8000);
  const { rev } = expectOk(await api.writeNote("ns", "key", { value }, { ...json, lane: "POST" })).json;
  const conflict = await api.writeNote("ns", "key", { value: "new", if_absent: 1 });
  expect(await details(conflict)).toEqual({ rev });
  expect(conflict.lines.at(-1)).toBe(value);
});
