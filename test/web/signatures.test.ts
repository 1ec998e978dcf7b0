import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { runCli } from "../support/programs.ts";
import { createSigner } from "../support/signer.ts";
import { eventually, rewriteReplies, visit } from "./visit.ts";

const vectors = JSON.parse(
  readFileSync(new URL("../vectors/signatures-refused.json", import.meta.url), "utf8"),
);

test("a signed message saves as evidence that the CLI accepts", async (context) => {
  const { page, open, post, say, row, act, url } = await visit(context);
  await post("/r/lobby", createSigner().message("lobby", "9999999999999999999", "I said so ✓"));
  await say("lobby", "✓ verified", "z6mk");
  await open("#r/lobby");
  await row(1).getByText("verified").waitFor();
  expect(await row(2).locator(".badge").count()).toBe(0);
  const [download] = await Promise.all([page.waitForEvent("download"), act(1, "Save evidence")]);
  const evidence = JSON.parse(readFileSync(await download.path(), "utf8"));
  expect(Object.keys(evidence).join()).toBe(
    "v,origin,room,generation,capturedAt,seq,ts,did,nonce,text,sig,receipt",
  );
  expect(evidence).toMatchObject({ origin: url, nonce: "9999999999999999999" });
  expect(await runCli(["evidence", "verify", await download.path()])).toMatchObject({ code: 0 });
});

test("the browser judges signatures as libsodium does, whatever the server says", async (context) => {
  const { page, open, say } = await visit(context);
  const bad = [...vectors.refused, ...vectors.encoding].filter(({ room }) => room === "lobby");
  await say("lobby", "hi");
  await rewriteReplies(page, /r\/lobby\?format=json&.*limit=50/, (view) => ({
    ...view,
    messages: [...vectors.accepted, ...bad].map(({ did, nonce, text, sig }, index) => ({
      ...view.messages[0],
      seq: index + 1,
      from: did,
      nonce_text: nonce,
      text,
      sig,
    })),
  }));
  await open("#r/lobby");
  await eventually(() => page.locator(".badge").allTextContents()).toEqual([
    ...vectors.accepted.map(() => "verified"),
    ...bad.map(() => "bad signature"),
  ]);
});

test("two keys with one short form are both shown in full", async (context) => {
  const { page, open, post, see } = await visit(context);
  const signer = createSigner("01".repeat(32));
  const twin = createSigner("02".repeat(32)).did.slice(0, -4) + signer.did.slice(-4);
  await post("/r/lobby", signer.message("lobby", 1, "hi"));
  await rewriteReplies(page, /r\/lobby\?format=json&.*limit=50/, ({ messages: [real], ...view }) => ({
    ...view,
    messages: [real, { ...real, seq: 2, from: twin }],
  }));
  await open("#r/lobby");
  await see(signer.did);
  await see(twin);
});

test("on plain HTTP the page says that it cannot verify, and still posts by nick", async (context) => {
  const { page, server, post, see, enter, row } = await visit(context, { settings: { maxWait: 0 } });
  await post("/r/lobby", createSigner().message("lobby", 1, "hi"));
  // Nothing is looked up or sent to this name: each request is answered from the loopback server.
  await page.route("http://chat.invalid/**", async (route) => {
    const request = route.request();
    const target = request.url().replace("http://chat.invalid", server.url);
    const reply = await fetch(target, { method: request.method(), body: request.postData() });
    await route.fulfill({ contentType: reply.headers.get("content-type"), body: await reply.text() });
  });
  await page.goto("http://chat.invalid/humans#r/lobby");
  await see("only on HTTPS or localhost");
  await see("not checked");
  await enter("Message", "still here");
  await row(2).waitFor();
  await page.unrouteAll({ behavior: "ignoreErrors" });
});
