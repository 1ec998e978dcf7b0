import { expect, test } from "vitest";
import { manualClock } from "../support/server.ts";
import { createSigner } from "../support/signer.ts";
import { eventually, holdRequests, OPEN_AND_PRIVATE, PRIVATE, TEAM, visit } from "./visit.ts";

const occurrences = async (page, text) => (await page.content()).split(text).length - 1;

test.for(OPEN_AND_PRIVATE)(
  "on $kind server, what is redacted or deleted leaves the open page",
  async ({ settings }, context) => {
    const { page, open, say, post, see, admin, texts } = await visit(context, { settings });
    await post("/r/lobby", createSigner().message("lobby", 1, "the password is hunter2"));
    await say("lobby", "re:1 remove that");
    await open("#r/lobby");
    await page.locator(".badge.verified").waitFor();
    expect(await occurrences(page, "hunter2")).toBeGreaterThan(1);
    await admin("redact", { room: "lobby", seq: 1 });
    await eventually(texts).toEqual(["This message was removed.", "remove that"]);
    expect(await occurrences(page, "hunter2")).toBe(0);
    expect(await page.locator(".badge").count()).toBe(0);

    await admin("delete-room", { room: "lobby" });
    await see("no longer has the first 2 messages");
    expect(await texts()).toEqual([]);
  },
);

test("a redaction also reaches a search and a reader far back in the room, who keeps their place", async (context) => {
  const { page, open, say, fill, see, admin, row, texts } = await visit(context, { settings: TEAM });
  await fill("lobby", 99);
  for (const text of ["secret one", "secret two"]) await say("lobby", text);
  await fill("lobby", 600);
  await open("#r/lobby/101");
  await see("secret one");
  const { y } = await row(101).boundingBox();
  await admin("redact", { room: "lobby", seq: 100 });
  await eventually(() => occurrences(page, "secret one")).toBe(0);
  expect(Math.abs((await row(101).boundingBox()).y - y)).toBeLessThan(1);

  await open("#r/lobby?q=secret");
  await eventually(texts).toEqual(["secret two"]);
  await admin("redact", { room: "lobby", seq: 101 });
  await eventually(() => occurrences(page, "secret two")).toBe(0);
});

test("a message is not saved as evidence in the moment before the page hears of its redaction", async (context) => {
  const { page, open, post, see, admin, act } = await visit(context);
  await post("/r/lobby", createSigner().message("lobby", 1, "regrettable"));
  await holdRequests(page, /since=/);
  await open("#r/lobby");
  await see("verified");
  await admin("redact", { room: "lobby", seq: 1 });
  await act(1, "Save evidence");
  await see("Not saved. The server no longer has this message.");
});

test("expired messages leave the screen and the unread count", async (context) => {
  const clock = manualClock();
  const { page, server, open, say, see, texts } = await visit(context, { settings: TEAM, hooks: { clock } });
  for (const room of ["e-left", "e-open"]) {
    await say(room, `hello in ${room}`);
    await open(`#r/${room}`);
    await see(`hello in ${room}`);
  }
  for (let n = 0; n < 6; n++) await say("e-left", "unread");
  await page.getByRole("link", { name: /6 unread/ }).waitFor();
  clock.advance(1000);
  await server.upkeep();
  await eventually(texts).toEqual([]);
  await eventually(() => page.locator(".has-unread").count()).toBe(0);
});

test("a frozen or owned room says so before anyone types, and takes messages once it may", async (context) => {
  const { open, post, say, see, admin, field, enter, row, adoptSeed } = await visit(context, {
    settings: TEAM,
  });
  await say("lobby", "hi");
  await open("#r/lobby");
  await field("Message").waitFor();
  await admin("freeze", { room: "lobby" });
  await see("The operator has frozen this room");
  expect(await field("Message").isVisible()).toBe(false);
  await admin("unfreeze", { room: "lobby" });
  await field("Message").waitFor();

  const seed = "07".repeat(32);
  const [owner, person] = [createSigner(), createSigner(seed)];
  await post("/kv/room-owners/d-club", owner.note("room-owners", "d-club", 1, owner.did));
  await open("#r/d-club");
  await see("load your key");
  await open("#r/mb-inbox");
  await see("takes signed messages only");
  await adoptSeed(seed);
  await open("#r/d-club");
  await see("Ask the owner to list");
  await post("/kv/room-allow/d-club", owner.note("room-allow", "d-club", 2, person.did));
  await enter("Message", "thanks for having me");
  await row(1).getByText("verified").waitFor();
});

test("a read-only token is shown in rooms and notes, and can be changed there", async (context) => {
  const { page, url, post, see, enter, field, button, row, newToken } = await visit(context, {
    settings: PRIVATE,
  });
  await post("/kv/plans/today", { value: "look only" });
  await page.goto(`${url}/t/${await newToken("viewer", { read_only: true })}/humans#kv/plans/today`);
  await see("Your access token is read-only");
  expect(await field("Value").isEditable()).toBe(false);
  await page.goto(`${url}/humans#r/lobby`);
  await page.getByRole("log").waitFor();
  expect(await field("Message").isVisible()).toBe(false);
  await button("Use another token").click();
  await enter("Access token", await newToken("writer"));
  await enter("Message", "now I can");
  await row(1).getByText("writer", { exact: true }).waitFor();
});
