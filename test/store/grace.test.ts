import { describe, expect, test } from "vitest";
import { connect } from "../support/api.ts";
import { expectOk } from "../support/expectations.ts";
import { serveProbed } from "../support/probed-server.ts";
import { DAY, HOUR, startScenario, timestampIn } from "../support/scenario.ts";
import { createSigner } from "../support/signer.ts";

const FAR = 400 * DAY;
const signer = createSigner();
const codeOf = (reply) => reply.headers["x-error-code"];
const textsOf = async (api, room) => (await api.read(room)).messages.map(({ text }) => text);

/** One of each thing that has a lifetime, half a day old. */
async function startFilled() {
  const scenario = await startScenario();
  const { api, elapse } = scenario;
  expectOk(await api.saySigned(signer, "lobby", 1, "signed"));
  expectOk(await api.write("lobby", { from: "ann", text: "once", id: "one" }));
  expectOk(await api.write("lone", { from: "ann", text: "alone" }));
  expectOk(await api.claim(signer, "d-mine"));
  await api.put("plain", "key", "kept");
  await elapse(DAY / 2);
  expectOk(await api.writeNote("plain", "lease", { value: "held", ttl: "600" }));
  expectOk(await api.write("e-brief", { from: "ann", text: "secret" }));
  return scenario;
}

async function expectAllKept({ api }) {
  expectOk(await api.write("lobby", { from: "ann", text: "once", id: "one" }));
  expect(codeOf(await api.saySigned(signer, "lobby", 1, "signed"))).toBe("stale-nonce");
  expect(await textsOf(api, "lobby")).toEqual(["signed", "once"]);
  expect(await textsOf(api, "lone")).toEqual(["alone"]);
  expect(await api.note("room-owners", "d-mine")).toBe(signer.did);
  expect(await api.note("plain", "key")).toBe("kept");
}

const stopFor = async ({ server, clock }, seconds) => {
  await server.restart({}, () => clock.advance(seconds));
  await server.upkeep();
};

describe.for([
  ["a forward step", ({ jump }) => jump(FAR)],
  ["a long stop", (scenario) => stopFor(scenario, FAR)],
])("%s", ([, pass]) => {
  test("ends leases and ephemeral text, and nothing else", async () => {
    const scenario = await startFilled();
    await pass(scenario);
    await expectAllKept(scenario);
    expect(await scenario.api.note("plain", "lease")).toBeNull();
    expect(await textsOf(scenario.api, "e-brief")).toEqual([]);
  });

  test("gives each room and note one whole period, also after a restart", async () => {
    const scenario = await startFilled();
    const { api, clock, elapse } = scenario;
    await pass(scenario);
    const expires = timestampIn(clock, 7 * DAY);
    expect(await api.read("lobby")).toMatchObject({ expires });
    await stopFor(scenario, 0);
    expect([await api.read("lobby"), await api.readNote("plain", "key")]).toMatchObject([
      { expires },
      { expires },
    ]);
    await elapse(7 * DAY - 1);
    expect([(await api.read("lobby")).count, await api.note("plain", "key")]).toEqual([2, "kept"]);
    await elapse(1);
    expect([(await api.read("lobby")).count, await api.note("plain", "key")]).toEqual([0, null]);
  });

  test("gives no extra time to what is written after it", async () => {
    const scenario = await startFilled();
    await pass(scenario);
    await scenario.api.put("plain", "later", "value");
    await scenario.elapse(7 * DAY);
    expect(await scenario.api.note("plain", "later")).toBeNull();
  });

  test("that is corrected gives one whole period too, and leaves no lease or ephemeral text stuck", async () => {
    const scenario = await startFilled();
    const { api, clock, elapse, jump } = scenario;
    const expires = timestampIn(clock, 7 * DAY);
    await pass(scenario);
    expectOk(await api.writeNote("plain", "lease", { value: "ahead", ttl: "600" }));
    expectOk(await api.write("e-brief", { from: "ann", text: "ahead" }));
    const wrongTime = timestampIn(clock, 0);
    await jump(-FAR);
    await expectAllKept(scenario);
    expect(await api.read("lobby")).toMatchObject({ expires });

    expectOk(await api.write("e-brief", { from: "ann", text: "corrected" }));
    await elapse(599);
    expect((await api.read("e-brief")).messages).toMatchObject([{ text: "corrected", ts: wrongTime }]);
    expect(await api.note("plain", "lease")).toBe("ahead");
    await elapse(301);
    expect([await textsOf(api, "e-brief"), await api.note("plain", "lease")]).toEqual([[], null]);
  });
});

test("a clock that falls back to 1970 and is then corrected deletes nothing, even of what it dated", async () => {
  const scenario = await startFilled();
  const seconds = scenario.clock() / 1000;
  await scenario.jump(-seconds);
  await scenario.api.put("plain", "early", "value");
  await scenario.jump(seconds);
  await expectAllKept(scenario);
  expect(await scenario.api.note("plain", "early")).toBe("value");
});

test("a stop of up to an hour is ordinary time", async () => {
  const scenario = await startFilled();
  const { expires } = await scenario.api.read("lobby");
  await stopFor(scenario, HOUR);
  expect(await scenario.api.read("lobby")).toMatchObject({ expires });
});

test("`technocore serve` tells a step of the system's clock, and says so", async () => {
  const server = await serveProbed();
  const api = connect(server);
  await api.put("plain", "key", "kept");
  await server.stepClock(FAR);
  await server.logged(/the clock jumped/);
  const { value, expires } = await api.readNote("plain", "key");
  expect(value).toBe("kept");
  expect(Date.parse(expires)).toBeGreaterThan(Date.now() + FAR * 1000);
});

describe("shorter retention", () => {
  const FOR_EVER = { idleSeconds: 0, nonceRetentionSeconds: 0 };

  test.for([
    [
      "a start without the settings of earlier runs",
      { profile: "public", ...FOR_EVER },
      { idleSeconds: undefined, nonceRetentionSeconds: undefined },
    ],
    ["a change of profile", { profile: "team" }, { profile: "public" }],
  ])("by %s deletes nothing until one whole period of its kind has passed", async ([, before, after]) => {
    const { api, server, elapse } = await startScenario(before);
    expectOk(await api.saySigned(signer, "lobby", 1, "signed"));
    expectOk(await api.say("lobby", "second"));
    expectOk(await api.say("lone", "alone"));
    await api.put("plain", "key", "kept");
    const state = async () => [
      (await api.read("lone")).count,
      (await api.read("lobby")).count,
      await api.note("plain", "key"),
    ];
    await elapse(FAR);
    await server.restart(after);
    await elapse(DAY - 1);
    expect(await state()).toEqual([1, 2, "kept"]);
    await elapse(1);
    expect(await state()).toEqual([0, 2, "kept"]);
    await elapse(6 * DAY);
    expect(await state()).toEqual([0, 0, null]);
    await elapse(358 * DAY - 1);
    expect(codeOf(await api.saySigned(signer, "lobby", 1, "signed"))).toBe("stale-nonce");
    await elapse(1);
    expectOk(await api.saySigned(signer, "lobby", 1, "signed"));
  });

  test("is not what longer retention is: that gives no extra time", async () => {
    const { api, server, clock } = await startFilled();
    await server.restart({ idleSeconds: 8 * DAY });
    expect(await api.read("lobby")).toMatchObject({ expires: timestampIn(clock, 7.5 * DAY) });
  });
});
