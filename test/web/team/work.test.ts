import { expect, test } from "vitest";
import { range } from "../../support/api.ts";
import { eventually } from "../visit.ts";
import { ACCESS, loseNextAnswer, visitTeam } from "./team.ts";

const columnsOf = (page) => () =>
  page
    .locator(".board section")
    .evaluateAll((all) =>
      all.map((each) => [...each.querySelectorAll("li > a")].map((a) => a.textContent).join()),
    );

test.for(ACCESS)(
  "%s access: a person sees who holds what, frees a claim, and leads the board",
  async (access, context) => {
    const { page, arrive, ask, button, link, see, enter } = await visitTeam(context, { access });
    const columns = columnsOf(page);
    for (const key of ["a", "b", "c", "d"])
      await ask("ann", `/kv/todo/${key}`, { value: `do ${key}`, body: "how" });
    for (const query of ["", "?done=a", "?failed=b"]) await ask("ann", `/claims/todo/next/ann${query}`);
    await ask("bob", "/claims/files/take/bob?path=src/auth");
    await arrive("#team");
    await eventually(() => page.locator(".member", { hasText: "bob" }).textContent()).toMatch(
      /active.*files src\/auth59m left/,
    );
    page.once("dialog", (dialog) => dialog.dismiss());
    await button("Free src/auth").click();
    page.on("dialog", (dialog) => dialog.accept());
    await button("Free src/auth").click();
    await see("Freed. bob has been told.");
    await ask("cy", "/claims/files/take/cy?path=src");
    expect((await ask("bob", "/inbox/bob")).messages).toMatchObject([{ from: "dana", room: "claims" }]);

    await link("task in todo").click();
    await eventually(columns).toEqual(["d", "c", "a", "b"]);
    await button("Free c").click();
    await button("Reopen b").click();
    await eventually(columns).toEqual(["b,c,d", "", "a", ""]);
    expect((await ask("cy", "/claims/todo/next/cy")).task).toMatchObject({
      key: "b",
      value: "do b",
      body: { bytes: 3 },
    });

    await loseNextAnswer(page, "**/kv/todo/task-*");
    await enter("New task", "write docs\nwith examples");
    await see("cannot be reached");
    await page.reload();
    await button("Add task").click();
    await see("Added.");
    await eventually(columns).toEqual([expect.stringMatching(/^c,d,task-\w+$/), "b", "a", ""]);
    await see("write docs\nwith examples");
  },
);

test("freeing what has since gone to another name leaves it with them", async (context) => {
  const { page, arrive, ask, button, see } = await visitTeam(context);
  await ask("bob", "/claims/files/take/bob?path=src");
  await arrive("#team");
  page.on("dialog", async (dialog) => {
    await ask("bob", "/claims/files/release/bob");
    await ask("cy", "/claims/files/take/cy?path=src");
    await dialog.accept();
  });
  await button("Free src").click();
  await see("That claim had already ended.");
  expect((await ask("cy", "/claims")).claims).toMatchObject([{ name: "cy" }]);
});

test("a long queue is counted in full, and a read-only token is offered no write", async (context) => {
  const { page, url, ask, newToken, button, see } = await visitTeam(context, { access: "token" });
  await Promise.all(
    range(101, 330).map((number) => ask("ann", `/kv/bugs/b${number}`, { value: `bug ${number}` })),
  );
  await ask("ann", "/claims/bugs/next/ann");
  await page.goto(`${url}/t/${await newToken("viewer", { read_only: true })}/humans#tasks`);
  await page.getByLabel("Queue").selectOption("bugs");
  await see("free 229");
  await button("More free tasks").click();
  await see("bug 171");
  await see("read-only");
  expect(await page.getByRole("button", { name: /^(Free|Add)/ }).count()).toBe(0);
});
