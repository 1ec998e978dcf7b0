import { describe, expect, it } from "vitest";
import { LANES } from "../support/api.ts";
import { expectFailedPreflight, expectOk, expectRefusal } from "../support/expectations.ts";
import { headerList } from "../support/http.ts";
import { startScenario } from "../support/scenario.ts";

const FRIEND = "https://friend.example";
const ALLOW_ORIGIN = "access-control-allow-origin";

async function pageAt(origin, corsOrigins = ["https://first.example", FRIEND], settings = {}) {
  const { api } = await startScenario({ corsOrigins, ...settings });
  return api.withHeaders({ origin, "sec-fetch-site": "cross-site" });
}

const preflight = (page, path, method = "POST", header = "content-type") =>
  page.send("OPTIONS", path, {
    headers: { "access-control-request-method": method, "access-control-request-headers": header },
  });

describe("a listed origin", () => {
  it("is echoed on every kind of reply, without credentials", async () => {
    const page = await pageAt(FRIEND);
    for (const target of ["/r/room", "/r/room/export", "/llms.txt", "/r/Bad", "/nothing"]) {
      const { headers } = await page.get(target);
      expect(headers[ALLOW_ORIGIN], target).toBe(FRIEND);
      expect(headers).not.toHaveProperty("access-control-allow-credentials");
      expect(headerList(headers.vary)).toContain("origin");
      expect(headerList(headers["access-control-expose-headers"])).toEqual(
        expect.arrayContaining(["retry-after", "x-room-generation", "x-error-code", "x-error-details"]),
      );
    }
  });

  it.each(LANES)("may write by %s", async (lane) => {
    const page = await pageAt(FRIEND);
    expect(expectOk(await page.say("room", "hi", { lane })).headers[ALLOW_ORIGIN]).toBe(FRIEND);
  });

  it("may not write by prefetch", async () => {
    const page = await pageAt(FRIEND);
    expectRefusal(await page.get("/r/room/say/bob/hi", { "sec-purpose": "prefetch" }), "403 ");
  });

  it("passes a preflight on any path, at no cost", async () => {
    const page = await pageAt(FRIEND, [FRIEND], { rateRead: 1, rateWrite: 1 });
    for (const path of ["/r/room", "/r/room/say/bob/hi", "/nothing"]) {
      const { headers, lines } = expectOk(await preflight(page, path));
      expect(lines).toEqual(["OK"]);
      expect(headers).toMatchObject({
        [ALLOW_ORIGIN]: FRIEND,
        "access-control-allow-methods": "GET, POST",
        "access-control-max-age": "600",
      });
      expect(headerList(headers["access-control-allow-headers"])).toEqual(
        expect.arrayContaining(["accept", "accept-language", "content-language", "content-type"]),
      );
    }
    expect((await page.read("room")).count).toBe(0);
    expectOk(await page.say("room", "hi"));
  });

  it("fails a preflight for another method or header", async () => {
    const page = await pageAt(FRIEND);
    expectFailedPreflight(await preflight(page, "/r/room", "DELETE"));
    expectFailedPreflight(await preflight(page, "/r/room", "POST", "x-unheard"));
  });

  it("gets 405 for an OPTIONS that is no preflight", async () => {
    expectRefusal(await (await pageAt(FRIEND)).send("OPTIONS", "/r/room"), "405 OPTIONS");
  });
});

it.each(["https://other.example", "http://friend.example", `${FRIEND}:8443`, `${FRIEND}.other.example`])(
  "gives %s no grant, no preflight and no write",
  async (origin) => {
    const page = await pageAt(origin);
    expect(expectOk(await page.get("/r/room")).headers).not.toHaveProperty(ALLOW_ORIGIN);
    expectFailedPreflight(await preflight(page, "/r/room"));
    expectRefusal(await page.say("room", "hi"), "403 ");
  },
);

it("opens everything to any origin under *", async () => {
  const page = await pageAt("https://other.example", ["*"]);
  for (const reply of [
    await page.get("/r/room"),
    await preflight(page, "/r/room"),
    await page.say("room", "hi"),
  ]) {
    expect(expectOk(reply).headers[ALLOW_ORIGIN]).toBe("*");
  }
});
