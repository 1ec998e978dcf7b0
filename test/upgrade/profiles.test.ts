import { describe, expect, test } from "vitest";
import { verdict } from "../operations/operator.ts";
import { manualClock } from "../support/server.ts";
import { FIXTURES, formatOf, serve, unpack } from "./fixtures.ts";

const DAY = 86_400;

/** The starts with `host` are refused before anything listens. */
const EXPOSED = [
  { host: "0.0.0.0" },
  { publicUrl: "https://chat.example.com" },
  { clientIpHeader: "x-real-ip" },
];

const anonymously = async ({ get }) => verdict(await get("/r/lobby", null));

describe.each(FIXTURES)("the format 1 store %s", (name) => {
  test.for([undefined, "public"])(
    "is private if it holds tokens, until it is opened (profile %s)",
    async (profile, context) => {
      const fixture = await unpack(name, context);
      const usual = fixture.tokens.ann ? "token-needed" : "ok";
      for (const [given, expected] of [
        [{ profile }, usual],
        [{}, usual],
        [{ access: "open" }, "ok"],
        [{}, "ok"],
      ]) {
        const running = await serve(fixture, given);
        expect(await anonymously(running), JSON.stringify(given)).toBe(expected);
        await running.server.close();
      }
    },
  );

  test("needs a profile beyond loopback or behind a proxy, and stays at format 1 until it has one", async (context) => {
    const fixture = await unpack(name, context);
    for (const exposure of EXPOSED) {
      for (const access of [undefined, "open"])
        await expect(serve(fixture, { ...exposure, access })).rejects.toThrow(/--profile public/);
    }
    // A restore has already upgraded its copy. The backup file stays as it was.
    expect(await formatOf(fixture.place)).toBe(name === "backup" ? 2 : 1);

    const proxied = { clientIpHeader: "x-real-ip" };
    await (await serve(fixture, { ...proxied, profile: "public", access: "open" })).server.close();
    expect(await formatOf(fixture.place)).toBe(2);
    const again = await serve(fixture, proxied);
    expect([again.server.settings.profile, await anonymously(again)]).toEqual(["public", "ok"]);
  });

  test.for([{ access: "token" }, { profile: "team" }])(
    "starts behind a proxy with %j, as a private team server",
    async (given, context) => {
      const running = await serve(await unpack(name, context), { clientIpHeader: "x-real-ip", ...given });
      expect([running.server.settings.profile, await anonymously(running)]).toEqual(["team", "token-needed"]);
    },
  );

  // The release ran with no idle time, so some rooms and notes are already older than the public profile keeps them.
  test.for([
    ["team", 0],
    ["team", 365],
    ["public", 0],
    ["public", 365],
  ])(
    "loses nothing for its age at the first start as %s, after a stop of %i days",
    async ([profile, days], context) => {
      const fixture = await unpack(name, context);
      const clock = manualClock(fixture.now + days * DAY * 1000);
      const { server, get } = await serve(fixture, { profile }, clock);
      // Ephemeral text and leases end on time.
      const lasting = Object.entries(fixture.answers).filter(
        ([target]) =>
          /\/export$|^\/kv\/[^/]+\/[^/]+$|-signed\//.test(target) && !/^\/r\/e-|\/lease/.test(target),
      );
      clock.advance(DAY - 60);
      await server.upkeep();
      for (const [target, { status, code, text }] of lasting) {
        const reply = await get(target);
        expect([reply.status, reply.headers["x-error-code"]], target).toEqual([status, code]);
        if (target.endsWith("/export")) expect(reply.text, target).toBe(text);
      }
      expect((await get("/r/e-brief/export")).text).toBe("");
      expect((await get("/kv/team/lease")).status).toBe(404);

      clock.advance(7 * DAY);
      await server.upkeep();
      const areKept = [(await get("/r/old/export")).text !== "", (await get("/kv/team/old")).status === 200];
      expect(areKept).toEqual([profile === "team", profile === "team"]);
    },
  );
});
