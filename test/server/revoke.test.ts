import { describe, expect, it } from "vitest";
import { bearer, verdict } from "../operations/operator.ts";
import { queryOf } from "../support/api.ts";
import { expectOk } from "../support/expectations.ts";
import { HOUR } from "../support/scenario.ts";
import { startTeam, textsOf } from "../support/team.ts";

const revoke = (api, { path, rev }, ns = "files") =>
  api.post(
    `/claims/${ns}/revoke/dana${queryOf({ ...(path && { path }), ...(rev && { rev }), format: "json" })}`,
  );

describe("revoking a claim", () => {
  it("frees it for a waiter, tells only its holder, and cannot end the next claim", async () => {
    const { api, take, inbox, claims } = await startTeam();
    const [claim] = (await take("ann", ["pkg/@bob/a.ts"])).json.claims;
    const waiting = take("bob", ["pkg"], "&wait=50");
    expect((await revoke(api, claim)).json.claims).toEqual([claim]);
    expectOk(await waiting);
    const [next] = (await take("bob", [claim.path])).json.claims;
    expect((await revoke(api, claim)).json.claims).toEqual([]);
    expect((await claims()).claims).toContainEqual(next);
    expect((await inbox("ann")).messages).toMatchObject([
      { room: "claims", from: "dana", text: expect.stringContaining("claim on pkg/%40bob/a.ts in files") },
    ]);
    expect((await inbox("bob")).messages).toEqual([]);
  });

  it("gives a task to the next worker, whom the first cannot then overrule", async () => {
    const { api, next } = await startTeam();
    await api.put("todo", "t1", "work");
    const { rev } = (await next("ann")).json.task;
    expectOk(await revoke(api, { path: "t1", rev }, "todo"));
    expect((await next("bob")).json.task.key).toBe("t1");
    expect(verdict(await next("ann", { done: "t1", rev }))).toBe("path-held");
  });

  it("needs the caller's own name and a token that writes, and records that token", async () => {
    const { api, newToken, feed } = await startTeam();
    const as = async (name, terms) => api.withHeaders(bearer(await newToken(name, terms)));
    const [ann, dana, viewer] = [await as("ann"), await as("dana"), await as("viewer", { read_only: true })];
    const [claim] = (await ann.json("/claims/files/take/ann", { path: "src" })).claims;
    expect(verdict(await revoke(api, claim))).toBe("name-reserved");
    expect(verdict(await revoke(ann, claim))).toBe("name-reserved");
    expect(verdict(await revoke(viewer, claim))).toBe("read-only-token");
    expect((await revoke(dana, claim)).json.claims).toEqual([claim]);
    expect((await feed()).messages).toMatchObject([{ from: "dana", by: "dana" }]);
  });

  it("changes nothing by GET, without a rev, or if the holder cannot be told", async () => {
    const { api, take, claims, admin } = await startTeam();
    const [claim] = (await take("ann", ["src"])).json.claims;
    expect((await api.get(`/claims/files/revoke/dana?path=src&rev=${claim.rev}`)).status).toBe(405);
    expect(verdict(await revoke(api, { path: "src" }))).toBe("bad-field");
    expect(verdict(await revoke(api, { rev: claim.rev }))).toBe("bad-field");
    await admin("freeze", { room: "claims" });
    expect(verdict(await revoke(api, claim))).toBe("room-frozen");
    expect((await claims()).claims).toEqual([claim]);
  });

  it("names no private path or namespace", async () => {
    const { api, take, inbox } = await startTeam();
    for (const [ns, path] of Object.entries({ "p-secret": "src", files: "p-secret/a" }))
      await revoke(api, (await take("ann", [path], "", ns)).json.claims[0], ns);
    const notice = expect.stringMatching(/^@ann I freed your claim on a private path\. /);
    expect(textsOf(await inbox("ann"))).toEqual([notice, notice]);
  });

  it("is not offered in what agents read", async () => {
    const { api, take } = await startTeam();
    await take("ann", ["src"]);
    const documents = ["/llms.txt", "/skill.md", "/patterns.md", "/start/bob", "/claims", "/claims/x/y"];
    const replies = [
      await take("bob", ["src"]),
      ...(await Promise.all(documents.map((path) => api.get(path)))),
    ];
    for (const { text } of replies) expect(text).not.toMatch(/\/revoke/);
  });
});

it("/claims lists the live claims of all namespaces in pages, less private ones", async () => {
  const { api, take, next, clock } = await startTeam();
  await take("cy", ["old"]);
  await clock.advance(HOUR);
  await take("ann", ["src", "docs", "p-secret/a"]);
  await take("ann", ["src"], "", "p-secret");
  await api.put("todo", "t1", "work");
  await next("bob");
  expect((await api.json("/claims")).claims).toMatchObject([
    { ns: "files", path: "docs", name: "ann" },
    { ns: "files", path: "src", name: "ann" },
    { ns: "todo", path: "t1", name: "bob", task: true },
  ]);
  const pages = await api.pages("/claims?limit=1", "next");
  expect(pages.map(({ lines }) => lines[1].replace(/until \S+ /, ""))).toEqual([
    "files: ann holds docs",
    "files: ann holds src",
    "todo: bob holds task t1",
  ]);
  expect(pages.map(({ text }) => text).join()).not.toContain("secret");
});
