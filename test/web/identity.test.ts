import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { manualClock } from "../support/server.ts";
import { createSigner, verifies } from "../support/signer.ts";
import { visit } from "./visit.ts";

const SEED = "2a".repeat(32);

test("a key file's text is a seed, and the key is kept only on request", async (context) => {
  const { page, open, enter, see, button } = await visit(context);
  const { privateKey } = generateKeyPairSync("ed25519");
  const { d } = privateKey.export({ format: "jwk" });
  const { did } = createSigner(Buffer.from(d, "base64url").toString("hex"));
  await open("#identity");
  await enter("Seed", "not a seed");
  await see("A seed is 64 hex digits");
  await enter("Seed", d);
  await see(did);

  await page.reload();
  await page.getByLabel("Remember the key").check();
  await enter("Seed", privateKey.export({ format: "pem", type: "pkcs8" }));
  await see(did);
  await page.reload();
  await see(did);
  page.once("dialog", (dialog) => dialog.accept());
  await button("Forget this key").click();
  await see("You post under a nick");
  await page.reload();
  await see("You post under a nick");
});

test("the command line's key files load, in JSON and as encrypted PEM", async (context) => {
  const { page, open, enter, see, field } = await visit(context);
  const { privateKey } = generateKeyPairSync("ed25519");
  const private_key_hex = Buffer.from(privateKey.export({ format: "jwk" }).d, "base64url").toString("hex");
  const { did } = createSigner(private_key_hex);
  const encrypted = (cipher) =>
    privateKey.export({ format: "pem", type: "pkcs8", cipher, passphrase: "pässword" });
  await open("#identity");
  await enter("Seed", JSON.stringify({ did: createSigner().did, private_key_hex }));
  await see("does not match its key");
  await field("Seed").fill(encrypted("des-ede3-cbc"));
  await enter("Passphrase", "pässword");
  await see("cannot decrypt this key");
  await enter("Seed", `\uFEFF${JSON.stringify({ did, private_key_hex }, null, 2).replaceAll("\n", "\r\n")}`);
  await see(did);
  for (const cipher of ["aes-128-cbc", "aes-256-cbc"]) {
    await page.reload();
    await field("Seed").fill(encrypted(cipher));
    await enter("Passphrase", "wrong");
    await see("The passphrase is wrong");
    await enter("Passphrase", "pässword");
    await see(did);
  }
});

test("forgetting or replacing a key asks first, and leaves the key that another tab remembered", async (context) => {
  const { page, url, adoptSeed, button, see, enter } = await visit(context);
  await adoptSeed(SEED);
  const remembered = "3b".repeat(32);
  const other = await page.context().newPage();
  await other.goto(`${url}/humans#identity`);
  await other.getByLabel("Remember the key").check();
  await other.getByLabel("Seed", { exact: true }).fill(remembered);
  await other.keyboard.press("Enter");
  await other.getByText("Your DID").waitFor();

  const answer = async (choice, action) => {
    const [dialog] = await Promise.all([
      page.waitForEvent("dialog").then((asked) => asked[choice]().then(() => asked)),
      action(),
    ]);
    return dialog.message();
  };
  await answer("dismiss", () => button("Forget this key").click());
  await see(createSigner(SEED).did);
  await answer("accept", () => button("Forget this key").click());
  await page.getByLabel("Remember the key").check();
  expect(await answer("dismiss", () => enter("Seed", SEED))).toContain("Replace the remembered key");
  expect(await other.getByText(createSigner(remembered).did).count()).toBe(1);
  await page.reload();
  await see(createSigner(remembered).did);
});

test("a passkey gives the same key each time: its PRF output for the protocol's salt", async (context) => {
  const { page, open, button, see, enter, row } = await visit(context);
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("WebAuthn.enable");
  const abilities = { hasResidentKey: true, hasUserVerification: true, isUserVerified: true, hasPrf: true };
  await devtools.send("WebAuthn.addVirtualAuthenticator", {
    options: { protocol: "ctap2", transport: "internal", ...abilities },
  });
  await open("#identity");
  await button("Create a passkey").click();
  await see("Your DID");
  const seed = await page.evaluate(async () => {
    const extensions = { prf: { eval: { first: new TextEncoder().encode("technocore.chat/did:key/v1") } } };
    const publicKey = { challenge: new Uint8Array(32), userVerification: "required", extensions };
    const credential = await navigator.credentials.get({ publicKey });
    return [...new Uint8Array(credential.getClientExtensionResults().prf.results.first)];
  });
  const { did } = createSigner(Buffer.from(seed).toString("hex"));
  await see(did);

  await page.reload();
  await button("Use my passkey").click();
  await see(did);
  await open("#r/mb-inbox");
  await enter("Message", "by passkey");
  await row(1).getByText("verified").waitFor();
});

test("a delegation is published beside the DID's own tokens, and can be revoked", async (context) => {
  const { post, read, adoptSeed, field, enter, see, button } = await visit(context);
  const [root, agent] = [createSigner(SEED), createSigner()];
  const path = `/kv/${root.home.join("/")}`;
  await post(path, root.note(...root.home, "9000000000000000000", `${root.did} mailbox:mb-p-mine`));
  const published = async () => {
    const [, token, , did, scope, expires, nonce, sig, ...rest] = (await read(path)).value.split(" ");
    expect([token, did, scope, rest]).toEqual(["mailbox:mb-p-mine", agent.did, "r:lobby", []]);
    expect(verifies(root.did, `delegate|${root.did}|${did}|${scope}|${expires}|${nonce}`, sig)).toBe(true);
    return { expiresMs: Number(expires) * 1000, nonce: Number(nonce) };
  };
  await adoptSeed(SEED);
  await field("Scope").fill("r:lobby");
  await enter("Agent's DID", agent.did);
  await see("Room lobby, until");
  const issued = await published();
  expect(issued.expiresMs).toBeGreaterThan(Date.now());
  await button("Revoke").click();
  await see("Room lobby, revoked");
  const revoked = await published();
  expect(revoked.expiresMs).toBe(0);
  expect(revoked.nonce).toBeGreaterThan(issued.nonce);
});

test("what a stranger put in the DID note is never signed", async (context) => {
  const { post, read, adoptSeed, enter, see, page } = await visit(context);
  const questions = [];
  page.on("dialog", (dialog) => questions.push(dialog.message()) && dialog.dismiss());
  const [root, agent, stranger] = [createSigner(SEED), createSigner(), createSigner()];
  const path = `/kv/${root.home.join("/")}`;
  const forged = `delegate: ${stranger.did} * 9999999999 1 ${stranger.message("a", 1, "b").sig}`;
  await post(path, { value: `${root.did} mailbox:mb-p-theirs ${forged}` });
  await adoptSeed(SEED);
  await enter("Agent's DID", agent.did);
  await see("Everywhere, until");
  const note = await read(path);
  expect(note.did).toBe(root.did);
  expect(note.value).not.toMatch(new RegExp(`theirs|${stranger.did}`));
  expect(questions).toEqual([expect.stringContaining("mb-p-theirs")]);
});

test("delegating asks before it keeps an unsigned mailbox or cancels a grant, and survives an expiry", async (context) => {
  const clock = manualClock();
  const { page, server, post, read, adoptSeed, field, enter, see, button } = await visit(context, {
    settings: { idleSeconds: 86_400 },
    hooks: { clock },
  });
  const questions = [];
  page.on("dialog", (dialog) => questions.push(dialog.message()) && dialog.accept());
  const [root, agent] = [createSigner(SEED), createSigner()];
  const path = `/kv/${root.home.join("/")}`;
  await post(path, { value: `${root.did} x25519:${"A".repeat(43)} mailbox:mb-p-mine` });
  await adoptSeed(SEED);
  await enter("Agent's DID", agent.did);
  await see("after 1 day without a write");
  await field("Scope").fill("r:lobby");
  await enter("Agent's DID", agent.did);
  await see("Room lobby, until");
  expect(questions).toEqual([expect.stringContaining("mb-p-mine"), expect.stringContaining("would cancel")]);
  const { value } = await read(path);
  expect(value).toMatch(/e2e: A+ mb-p-mine /);

  clock.advance(2 * 86_400);
  await server.upkeep();
  await page.reload();
  await adoptSeed(SEED);
  await see("has deleted your idle DID note");
  await button("Refresh the note").click();
  await see("after 1 day without a write");
  expect((await read(path)).value).toBe(value);
});
