import { describe, expect, it } from "vitest";
import { fresh, LANES } from "../support/api.ts";
import { expectOk, expectRefusal } from "../support/expectations.ts";
import { useServer } from "../support/protocol-target.ts";
import { createSigner } from "../support/signer.ts";

const api = useServer();
const signer = createSigner();

/** Sends each of the four kinds of write with `headers`; returns the replies and how many were stored. */
async function writeEveryWay(headers, lane) {
  const caller = api.withHeaders(headers);
  const [room, claimed] = [fresh(), fresh("d-")];
  const replies = [
    await caller.say(room, "hi", { lane }),
    await caller.saySigned(signer, room, 1, "hi", { lane }),
    await caller.set(room, "key", "value", { lane }),
    await caller.setSigned(signer, "room-owners", claimed, 1, signer.did, { lane }),
  ];
  const notes = [await api.note(room, "key"), await api.note("room-owners", claimed)];
  return { replies, stored: (await api.read(room)).count + notes.filter(Boolean).length };
}

const CHROME =
  "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36";
const FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";
const onPlainHttp = (agent) => ({
  "user-agent": agent,
  "accept-language": "en",
  "accept-encoding": "identity",
});

const UNASKED = [
  ["a page that hides itself in Chrome", onPlainHttp(CHROME)],
  ["a page that hides itself in Firefox", onPlainHttp(FIREFOX)],
  ["a prefetch", { "sec-purpose": "prefetch" }],
  ["a prerender", { "sec-purpose": "prefetch;prerender" }],
  ["a script on another site", { origin: "https://other.example", "sec-fetch-site": "cross-site" }],
  ["an older browser on another site", { origin: "https://other.example" }],
  ["a sandboxed page", { origin: "null" }],
  ["an image on another site", { "sec-fetch-site": "cross-site", "sec-fetch-dest": "image" }],
  ["an image on another port", { "sec-fetch-site": "same-site", "sec-fetch-dest": "image" }],
];

describe.each(LANES)("a write by %s", (lane) => {
  it.each(UNASKED)("from %s is refused and stores nothing", async (_, headers) => {
    const { replies, stored } = await writeEveryWay(headers, lane);
    for (const reply of replies) expectRefusal(reply, "403 ");
    expect(stored).toBe(0);
  });

  it.each([
    ["the server's own page", () => ({ origin: api.url, "sec-fetch-site": "same-origin" })],
    ["that page in an older browser", () => ({ origin: api.url })],
    ["the address bar", () => ({ "sec-fetch-site": "none", "sec-fetch-mode": "navigate" })],
    ["a script that borrows a browser's name", () => ({ "user-agent": CHROME })],
    ["fetch under a browser's name", () => ({ ...onPlainHttp(CHROME), "sec-fetch-mode": "cors" })],
    [
      "an assistant's fetch tool",
      () => onPlainHttp("Mozilla/5.0 AppleWebKit/537.36 (compatible; Some-User/1.0)"),
    ],
    ["fetch outside a browser", () => ({ "sec-fetch-mode": "cors" })],
  ])("from %s is stored", async (_, headers) => {
    expect((await writeEveryWay(headers(), lane)).stored).toBe(4);
  });
});

it.each(UNASKED)("answers a read from %s, without a CORS grant", async (_, headers) => {
  const reply = expectOk(await api.get("/r/room", headers));
  expect(reply.headers).not.toHaveProperty("access-control-allow-origin");
});

describe("on loopback", () => {
  it.each(["localhost", "LOCALHOST:8080", "127.0.0.1", "192.0.2.1:8080", "[::1]", "[::1]:8080"])(
    "answers to Host: %s",
    async (host) => {
      expectOk(await api.get("/rooms", { host }));
    },
  );

  it.each([
    "0.0.0.0:8080",
    "[::]",
    "[::ffff:127.0.0.1]:8080",
    "[0:0:0:0:0:FFFF:7f00:1]",
    "rebound.example",
    "rebound.example:8080",
    "localhost.rebound.example",
    "127.0.0.1.rebound.example",
  ])("refuses Host: %s and names the setting that would allow it", async (host) => {
    const room = fresh();
    for (const target of ["/rooms", "/", `/r/${room}/say/bob/hi`]) {
      expect(expectRefusal(await api.get(target, { host }), "403 ").text).toContain("CHAT_PUBLIC_URL");
    }
    expect((await api.read(room)).count).toBe(0);
  });
});
