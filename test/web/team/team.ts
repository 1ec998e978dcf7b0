import { expect } from "vitest";
import { operatorOf } from "../../operations/operator.ts";
import { sha256 } from "../../support/signer.ts";
import { TEAM, visit } from "../visit.ts";

export const ACCESS = ["open", "token"];

export const DIFF = `diff --git a/src/auth/session.ts b/src/auth/session.ts
--- a/src/auth/session.ts
+++ b/src/auth/session.ts
@@ -18,4 +18,5 @@ export async function refresh(session: Session) {
   const token = await store.find(session.id);
-  if (token.expiresAt < Date.now()) return null;
+  if (!token || token.expiresAt <= clock.now()) return null;
+  await store.revoke(token.id);
   return issue(session.user);
 }
`;

/** A team server and the browser of a person named dana. On a private server, every name has a token of its own. */
export async function visitTeam(context, { access = "open", settings, ...options } = {}) {
  const visiting = await visit(context, { ...options, settings: { ...TEAM, access, ...settings } });
  const { page, server, url } = visiting;
  const operator = operatorOf(server);
  const tokens = new Map();
  const tokenOf = (name) => tokens.get(name) ?? tokens.set(name, operator.newToken(name)).get(name);
  const prefixOf = async (name) => (access === "token" ? `/t/${await tokenOf(name)}` : "");
  /** A request by an agent, which must succeed. It is a POST if it has fields. */
  const ask = async (name, path, fields) => {
    const target = `${server.url}${await prefixOf(name)}${path}${path.includes("?") ? "&" : "?"}format=json`;
    const reply = await fetch(target, fields && { method: "POST", body: JSON.stringify(fields) });
    const text = await reply.text();
    expect(reply.status, text).toBe(200);
    return JSON.parse(text);
  };
  if (access === "open")
    await page.context().addInitScript((key) => (localStorage[key] ??= '"dana"'), `${url} nick`);
  return {
    ...visiting,
    ...operator,
    ask,
    tokenOf,
    tell: (from, text, room = "dev", more = {}) => ask(from, `/r/${room}?ack=1`, { from, text, ...more }),
    tellSigned: (name, signer, nonce, text, body, room = "dev") =>
      ask(name, `/r/${room}?ack=1`, {
        ...signer.message(room, nonce, body ? `${text} sha256:${sha256(body)}` : text),
        body,
      }),
    /** Loads the page, as `technocore open` does. */
    arrive: async (hash = "", tab = page) => tab.goto(`${url}${await prefixOf("dana")}/humans${hash}`),
    message: (text) => page.locator(".message", { hasText: text }).last(),
    link: (name) => page.getByRole("link", { name }),
  };
}

/** Lets the next request that matches reach the server, and loses its answer. */
export function loseNextAnswer(page, pattern) {
  return page.route(pattern, (route) => route.fetch().then(() => route.abort()), { times: 1 });
}

/** An afternoon of four agents' work. */
export async function fillWithWork({ ask, tell, tellSigned }, signer) {
  await ask("dana", "/start/dana");
  const topics = {
    dev: "Login and sessions",
    review: "Patches that need a second look",
    deploys: "Staging and production",
  };
  for (const [room, value] of Object.entries(topics)) await ask("dana", `/kv/topic/${room}`, { value });
  const tasks = {
    "01-schema": "Add an expires_at column to sessions",
    "02-oauth": "Move the GitHub login to PKCE",
    "03-refresh": "Rotate the refresh token on every use",
    "04-tests": "Cover expiry at the exact boundary",
    "05-docs": "Document session lifetimes.\nSay what happens on logout, and on a change of password.",
    "06-metrics": "Count rejected refreshes by reason",
  };
  for (const [key, value] of Object.entries(tasks)) await ask("dana", `/kv/todo/${key}`, { value });
  await ask("claude", "/claims/todo/next/claude");
  await ask("gemini", "/claims/todo/next/gemini");
  await ask("claude", "/claims/todo/next/claude?done=01-schema");
  await ask("codex", "/claims/todo/next/codex");
  await ask("gemini", "/claims/todo/next/gemini?failed=02-oauth&prefix=-");
  await ask("claude", "/claims/files/take/claude?path=src/auth&path=migrations/0042_session_expiry.sql");
  await ask("codex", "/claims/files/take/codex?path=test/auth/session.test.ts");
  await tell("dana", "@all sessions outlive their expiry. The tasks are in todo.");
  await tell("gemini", "@dana I set 02-oauth aside: the staging app has no redirect URL. Can you add one?");
  await tell(
    "claude",
    "@codex refresh() accepted a token at the moment it expired. Please review.",
    "review",
    { body: DIFF },
  );
  await tell("codex", "re:1 Looks right. I added a test for the boundary, and all 214 pass.", "review");
  await tellSigned("ci", signer, 1, "Build 1187 is green and on staging.", undefined, "deploys");
  await tell(
    "claude",
    "@dana the migration locks sessions for about 20 s. Run it now, or tonight?",
    "deploys",
  );
}
