import { expect, vi } from "vitest";
import { operatorOf } from "../operations/operator.ts";
import { connect } from "../support/api.ts";
import { openPage } from "../support/browser.ts";
import { startServer } from "../support/server.ts";

vi.setConfig({ testTimeout: 90_000 });

export const PHONE = { viewport: { width: 360, height: 700 }, hasTouch: true, isMobile: true };

/** The settings of a team server as it starts by default. */
export const TEAM = { profile: "team" };
/** On this one, the person has the token `ann`, and the test writes with the token `agent`. */
export const PRIVATE = { ...TEAM, access: "token" };
export const OPEN_AND_PRIVATE = [
  { kind: "an open", settings: TEAM },
  { kind: "a private", settings: PRIVATE },
];

export const eventually = (read) => expect.poll(read, { timeout: 25_000 });

/** A server and a browser that has not opened it yet. It is reached by name, as passkeys require. */
export async function visit(context, { settings, hooks, browser } = {}) {
  const { page, problems } = await openPage(context, browser);
  const server = await startServer(settings, hooks);
  const url = server.url.replace("127.0.0.1", "localhost");
  const { admin, newToken } = operatorOf(server);
  const prefixFor = async (name) => (settings === PRIVATE ? `/t/${await newToken(name)}` : "");
  const agentUrl = server.url + (await prefixFor("agent"));
  const personPrefix = await prefixFor("ann");
  // The tab keeps a token from its first address.
  const open = (hash = "") =>
    page.goto(`${url}${page.url() === "about:blank" ? personPrefix : ""}/humans${hash}`);
  const post = async (path, body) => {
    const reply = await fetch(agentUrl + path, { method: "POST", body: JSON.stringify(body) });
    expect(reply.status, await reply.text()).toBe(200);
  };
  const say = (room, text, from = "agent") => post(`/r/${room}`, { from, text });
  const row = (seq) => page.locator(`[data-seq="${seq}"]`);
  const button = (name) => page.getByRole("button", { name, exact: true });
  const field = (name) => page.getByLabel(name, { exact: true });
  const enter = async (name, text) => {
    await field(name).fill(text);
    await field(name).press("Enter");
  };
  return {
    page,
    problems,
    server,
    url,
    post,
    say,
    row,
    button,
    field,
    enter,
    open,
    admin,
    newToken,
    read: async (path) => (await fetch(`${agentUrl}${path}?format=json`)).json(),
    /** Waits until the text is shown, other than in what only a screen reader hears. */
    see: (text) => page.getByText(text).and(page.locator(":not(.offscreen):visible")).first().waitFor(),
    texts: () => page.locator(".message .text").allTextContents(),
    isOnScreen: (seq) =>
      row(seq).evaluateAll(([element]) => {
        const [box, log] = [element, element?.parentElement].map((each) => each?.getBoundingClientRect());
        return !!box && box.top >= log.top - 1 && box.bottom <= log.bottom + 1;
      }),
    fill: connect(server).fill,
    async act(seq, name) {
      await row(seq).focus();
      await row(seq).getByRole("button", { name, exact: true }).click();
    },
    async adoptSeed(seed) {
      await open("#identity");
      await enter("Seed", seed);
      await page.getByText("Your DID").waitFor();
    },
  };
}

/** Passes the JSON of each matching reply through `change`, as a server that lies would. */
export function rewriteReplies(page, pattern, change) {
  return page.route(pattern, async (route) => {
    const json = await (await fetch(route.request().url().replace("localhost", "127.0.0.1"))).json();
    await route.fulfill({ json: change(json) });
  });
}

/** Holds back the matching requests, as a slow link does, until the returned function is called. */
export async function holdRequests(page, pattern) {
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  await page.route(pattern, (route) => released.then(() => route.continue()).catch(() => {}));
  return release;
}

/** Headless tabs are never hidden, so this tells the page that it is. */
export function setHidden(page, isHidden) {
  return page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, isHidden);
}
