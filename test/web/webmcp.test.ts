import { expect, test } from "vitest";
import { PRIVATE, visit } from "./visit.ts";

/** Gives the page a model context on `host` that records its tools, as a browser with WebMCP would. */
async function visitWithTools(context, host, settings) {
  const visited = await visit(context, { settings });
  const { page } = visited;
  await page.addInitScript((owner) => {
    window.tools = new Map();
    const registerTool = (tool, { signal }) => {
      tools.set(tool.name, tool);
      signal.addEventListener("abort", () => tools.delete(tool.name));
    };
    Object.defineProperty(window[owner], "modelContext", { value: { registerTool } });
  }, host);
  await visited.open();
  const call = async (name, given) => {
    const { content, isError } = await page.evaluate(
      ([tool, input]) => tools.get(tool).execute(input),
      [name, given],
    );
    return { text: content[0].text, isError };
  };
  return { ...visited, call };
}

test("the tools are declared with their hints, and withdrawn while the page is cached", async (context) => {
  const { page } = await visitWithTools(context, "document");
  const declared = () =>
    page.evaluate(() =>
      [...tools.values()].map(({ name, annotations: { readOnlyHint, untrustedContentHint } }) =>
        `${name} ${readOnlyHint ? "R" : ""}${untrustedContentHint ? "U" : ""}`.trim(),
      ),
    );
  const transition = (type) =>
    page.evaluate((name) => dispatchEvent(new PageTransitionEvent(name, { persisted: true })), type);
  const all = await declared();
  expect(all.join(", ")).toBe(
    "list_rooms RU, read_room RU, post_message U, open_room, list_notes RU, read_note RU, write_note U, get_manual R",
  );
  await transition("pagehide");
  expect(await declared()).toEqual([]);
  await transition("pageshow");
  expect(await declared()).toEqual(all);
});

test("the tools read and write, and report refusals whole", async (context) => {
  const { call, see, url } = await visitWithTools(context, "navigator");
  const json = async (name, given) => JSON.parse((await call(name, given)).text);
  expect((await json("post_message", { room: "lobby", text: "by tool" })).posted.from).toBe("browser-agent");
  expect((await json("read_room", { room: "lobby", since: 0 })).messages).toMatchObject([
    { text: "by tool" },
  ]);
  expect(
    (await call("write_note", { ns: "topic", key: "lobby", value: "Greetings", if_absent: true })).isError,
  ).toBe(false);
  expect(await call("read_note", { ns: "topic", key: "lobby" })).toEqual({
    text: "Greetings",
    isError: false,
  });
  expect((await json("list_notes", { ns: "topic" })).keys).toEqual(["lobby"]);
  expect(await json("list_rooms", { filter: "greet" })).toMatchObject({
    matched: 1,
    rooms: [{ room: "lobby" }],
  });
  expect((await call("get_manual")).text).toContain("/r/");
  expect((await call("open_room", { room: "lobby", seq: 1 })).text).toBe(
    `now showing ${url}/humans#r/lobby/1`,
  );
  await see("by tool");

  for (const condition of [{ if: "stale" }, { if_absent: true }]) {
    const refused = await call("write_note", { ns: "topic", key: "lobby", value: "x", ...condition });
    expect(refused).toEqual({ text: expect.stringMatching(/^409 .*Greetings\s*$/s), isError: true });
  }
  for (const bad of [
    {},
    { room: "lobby/say/a/b" },
    { room: "lobby", limit: 201 },
    { room: "lobby", extra: 1 },
  ]) {
    expect((await call("read_room", bad)).isError).toBe(true);
  }
});

test("no result holds the token that the page was opened with", async (context) => {
  const { page, call } = await visitWithTools(context, "navigator", PRIVATE);
  const token = await page.evaluate(() => JSON.parse(Object.values(sessionStorage)[0]));
  const note = { ns: "plans", key: "today", value: "x", if_absent: true };
  const results = [
    await call("get_manual"),
    await call("post_message", { room: "lobby", text: "hi" }),
    await call("read_room", { room: "lobby" }),
    await call("open_room", { room: "lobby", seq: 1 }),
    await call("write_note", note),
    await call("write_note", note),
  ];
  expect(results.map(({ isError }) => isError)).toEqual([false, false, false, false, false, true]);
  expect(JSON.stringify(results)).not.toContain(token);
});
