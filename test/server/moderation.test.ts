import { expect, test } from "vitest";
import { ROUTES } from "../../src/server/routes.ts";
import { bearer, operate, verdict } from "../operations/operator.ts";
import { range } from "../support/api.ts";
import { expectOk, textsOf } from "../support/expectations.ts";
import { exchange } from "../support/http.ts";
import { manualClock } from "../support/server.ts";
import { createSigner } from "../support/signer.ts";

const DAY = 86_400;

test("without its bearer, an operator's route is like no route, for every method", async () => {
  const { server, newToken } = await operate({ statsToken: "for-stats" });
  const strangers = [{}, bearer(""), bearer("guess"), bearer(await newToken("member"))];
  const answer = async (path, method, headers) => {
    const {
      status,
      text,
      headers: { date, ...rest },
    } = await exchange(server.url, path, { method, headers });
    return { status, text, rest };
  };
  for (const method of ["GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS"]) {
    const unrouted = await answer("/nowhere", method, {});
    expect(unrouted.status).toBe(404);
    for (const { path, audience } of ROUTES.filter((route) => route.audience)) {
      const callers = audience === "admin" ? [...strangers, bearer("for-stats")] : strangers;
      const answers = await Promise.all([
        answer(`${path}/`, method, {}),
        ...callers.map((headers) => answer(path, method, headers)),
      ]);
      for (const each of answers) expect(each, `${method} ${path}`).toEqual(unrouted);
    }
  }
});

test("no GET changes anything, and a bad argument is named", async () => {
  const { attempt, admin } = await operate();
  expect((await attempt("freeze?room=lobby")).status).toBe(405);
  for (const [action, args, field] of [
    ["freeze", { room: "Lobby" }, "room"],
    ["redact", { room: "lobby", seq: 0 }, "seq"],
    ["redact", { records: [] }, "records"],
    ["redact", { records: Array(201).fill({ room: "lobby", seq: 1 }) }, "records"],
    [
      "redact",
      {
        records: [
          { room: "lobby", seq: 1 },
          { room: "lobby", seq: "2" },
        ],
      },
      "records.1.seq",
    ],
    ["redact", { room: "lobby", seq: 1, records: [{ room: "lobby", seq: 2 }] }, "room"],
    ["set-owner", { room: "d-x", did: "alice" }, "did"],
    ["create-token", { name: "a", rate_read: -1 }, "rate_read"],
    ...["alice", "10.1", "10.0.0.0/33", "10.0.0.0/", "10.0.0.0/8/8"].map((target) => [
      "ban",
      { target },
      "target",
    ]),
  ]) {
    const reply = await attempt(action, args);
    expect([reply.status, reply.text], JSON.stringify(args)).toEqual([400, expect.stringContaining(field)]);
  }
  expect(await admin("audit")).toEqual({ entries: [] });
});

test("a redacted record keeps its place and loses its text and proof, in every reply", async () => {
  const { api, admin, attempt } = await operate();
  const signer = createSigner();
  const message = signer.message("lobby", 7, "the password is hunter2");
  expectOk(await api.write("lobby", message, { id: "once" }));
  const [{ ts }] = await api.exported("lobby");
  const targets = ["", "?format=json", "?since=0", "?q=hunter", "/1", "/export"].map(
    (end) => `/r/lobby${end}`,
  );
  const everything = async () =>
    (await Promise.all([...targets, "/watch?r=lobby:0"].map((target) => api.get(target)))).filter(
      ({ text }) => text.includes("hunter2"),
    );
  expect(await everything()).toHaveLength(7);

  await admin("redact", { room: "lobby", seq: 1 });
  expect(await everything()).toEqual([]);
  expect(await api.exported("lobby")).toEqual([
    { seq: 1, ts, from: signer.did, text: "[redacted]", redacted: true },
  ]);
  expect((await api.get("/r/lobby/1/receipt")).status).toBe(410);
  expect(verdict(await api.write("lobby", message))).toBe("stale-nonce");
  expect(expectOk(await api.write("lobby", message, { id: "once" })).text).not.toContain("hunter2");
  expect(verdict(await attempt("redact", { room: "lobby", seq: 2 }))).toBe("admin-not-found");
});

test("a list of records is redacted whole or not at all, as one entry of the audit log", async () => {
  const { api, admin, attempt } = await operate();
  for (const room of ["lobby", "p-hidden"]) await api.fill(room, 100, (number) => `secret ${number}`);
  const texts = async () => textsOf([...(await api.exported("lobby")), ...(await api.exported("p-hidden"))]);
  const before = await texts();
  const records = ["lobby", "p-hidden"].flatMap((room) => range(2, 100).map((seq) => ({ room, seq })));
  for (const unknown of [
    { room: "lobby", seq: 101 },
    { room: "lobyy", seq: 1 },
  ]) {
    const reply = await attempt("redact", { records: [...records, unknown] });
    expect([reply.status, reply.text]).toEqual([
      404,
      expect.stringContaining(`record ${unknown.seq} in ${unknown.room}`),
    ]);
  }
  expect(await texts()).toEqual(before);

  await admin("redact", { records: [...records, ...records.slice(0, 2)] });
  expect(await texts()).toEqual(before.map((text, index) => (index % 100 === 0 ? text : "[redacted]")));
  const { rooms } = (await api.get("/rooms?format=json")).json;
  expect(rooms.find(({ room }) => room === "lobby").bytes).toBe(
    (await api.get("/r/lobby/export")).text.length,
  );
  const { entries } = await admin("audit");
  expect(entries).toHaveLength(1);
  expect(JSON.stringify(entries)).not.toContain("hidden");
});

test("erasing what is already gone succeeds, and says so", async () => {
  const { api, admin } = await operate();
  const [dropped, kept] = [await api.roomWith(["one"]), await api.roomWith(["two"])];
  expect(await admin("delete-room", { room: dropped })).not.toHaveProperty("absent");
  expect(await admin("delete-room", { room: dropped })).toMatchObject({ absent: true });
  expect(await admin("delete-note", { ns: "team", key: "plan" })).toMatchObject({ absent: true });
  const records = [dropped, kept].map((room) => ({ room, seq: 1 }));
  expect((await admin("redact", { records })).gone).toEqual([records[0]]);
  expect(textsOf(await api.exported(kept))).toEqual(["[redacted]"]);
});

test("a deleted room never reuses a seq, and a signed note can be deleted", async () => {
  const { api, admin } = await operate();
  const room = await api.roomWith(["one", "two"]);
  await admin("delete-room", { room });
  expect(await api.exported(room)).toEqual([]);
  expectOk(await api.say(room, "three"));
  expect(await api.read(room)).toMatchObject({ generation: 2, messages: [{ seq: 3 }] });

  const signer = createSigner();
  const [ns, key] = signer.home;
  expectOk(await api.setSigned(signer, ns, key, 1, signer.did));
  await admin("delete-note", { ns, key });
  expect(await api.note(ns, key)).toBeNull();
  expect(verdict(await api.setSigned(signer, ns, key, 1, signer.did))).toBe("used-nonce");
});

test("a frozen room takes no write and does not expire, until it is unfrozen", async () => {
  const clock = manualClock();
  const { server, api, admin } = await operate({}, { clock });
  const room = await api.roomWith(["one", "two"]);
  await admin("freeze", { room });
  await server.restart();
  expect(verdict(await api.say(room, "three"))).toBe("room-frozen");
  clock.advance(30 * DAY);
  await server.upkeep();
  await admin("unfreeze", { room });
  clock.advance(6 * DAY);
  await server.upkeep();
  expectOk(await api.say(room, "four"));
  expect(textsOf(await api.exported(room))).toEqual(["one", "two", "four"]);
});

test.each([
  ["203.0.113.77/24", "203.0.113.5", "203.0.114.5"],
  ["203.0.113.5", "::ffff:203.0.113.5", "203.0.113.6"],
  ["2001:db8:0:1::5", "2001:db8:0:1::9", "2001:db8:0:2::5"],
  ["fe80::1%eth0", "fe80::2", "fe81::1"],
])("a ban on %s shuts out %s and not %s, until it is lifted", async (target, inside, outside) => {
  const { api, admin, newToken } = await operate({ clientIpHeader: "x-real-ip", maxWait: 600 });
  const token = bearer(await newToken("member"));
  const from = (address, more) => api.withHeaders({ "x-real-ip": address, ...more });
  const { reply } = await from(inside).hold("/r/lobby?since=0&wait=600");
  await admin("ban", { target });
  const replies = [
    reply,
    from(inside).say("lobby", "hi"),
    from(inside, token).get("/rooms"),
    from(outside).get("/rooms"),
  ];
  expect((await Promise.all(replies)).map(verdict)).toEqual(["banned", "banned", "banned", "ok"]);
  await admin("unban", { target });
  expectOk(await from(inside).say("lobby", "hi"));
});

test("a banned DID signs nothing, until it is unbanned", async () => {
  const { api, admin } = await operate();
  const signer = createSigner();
  const writes = async () =>
    [
      await api.saySigned(signer, "lobby", 1, "hi"),
      await api.claim(signer, "d-mine"),
      await api.setSigned(signer, ...signer.home, 1, signer.did),
    ].map(verdict);
  await admin("ban", { target: signer.did });
  expect(await writes()).toEqual(["banned", "banned", "banned"]);
  await admin("unban", { target: signer.did });
  expect(await writes()).toEqual(["ok", "ok", "ok"]);
});

test("a room that is given away shuts out its old owner and their guests", async () => {
  const { api, admin, attempt } = await operate();
  const [former, guest, heir] = [createSigner(), createSigner(), createSigner()];
  expectOk(await api.claim(former, "d-news"));
  expectOk(await api.setSigned(former, "room-allow", "d-news", 2, guest.did));
  expect(await admin("set-owner", { room: "d-news", did: heir.did })).toMatchObject({ previous: former.did });
  const posts = await Promise.all(
    [former, guest, heir].map((signer) => api.saySigned(signer, "d-news", 1, "hi")),
  );
  expect(posts.map(verdict)).toEqual(["not-listed", "not-listed", "ok"]);
  await admin("set-owner", { room: "d-news", did: null });
  expectOk(await api.say("d-news", "open again"));
  expect(verdict(await attempt("set-owner", { room: "lobby", did: heir.did }))).toBe("not-ownable");
});

test("a room's retention replaces the server's, until it is reset", async () => {
  const clock = manualClock();
  const { server, api, admin } = await operate({}, { clock });
  const rooms = ["brief", "kept", "small"];
  for (const room of rooms) await api.fill(room, 20);
  const countsAfter = async (seconds) => {
    clock.advance(seconds);
    await server.upkeep();
    return Promise.all(rooms.map(async (room) => (await api.exported(room)).length));
  };
  await admin("set-retention", { room: "brief", idle_seconds: 60 });
  await admin("set-retention", { room: "kept", idle_seconds: 0 });
  await admin("set-retention", { room: "small", max_bytes: 420 });
  expect(await countsAfter(59)).toEqual([20, 20, 5]);
  expect(await countsAfter(2)).toEqual([0, 20, 5]);
  expect(await countsAfter(30 * DAY)).toEqual([0, 20, 0]);
  await admin("set-retention", { room: "kept" });
  expect(await countsAfter(7 * DAY - 1)).toEqual([0, 20, 0]);
  expect(await countsAfter(1)).toEqual([0, 0, 0]);
});

test("the audit log pages, survives a restart, and holds no token or private name", async () => {
  const { server, admin, attempt, newToken } = await operate();
  await newToken("ci");
  await admin("freeze", { room: "p-hidden" });
  expect(verdict(await attempt("create-token", { name: "ci" }))).toBe("admin-conflict");
  await admin("revoke-token", { name: "ci" });
  await server.restart();
  const { entries } = await admin("audit");
  expect(entries.map(({ action }) => action)).toEqual(["create-token", "freeze", "revoke-token"]);
  expect(JSON.stringify(entries)).not.toMatch(/hidden|tc_|[0-9a-f]{64}/);
  expect(await admin(`audit?limit=1&before=${entries[2].id}`)).toEqual({ entries: [entries[1]] });
});
