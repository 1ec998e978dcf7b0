import { describe, expect, it } from "vitest";
import { fresh } from "../support/api.ts";
import { expectOk, expectRefusal, textsOf } from "../support/expectations.ts";
import { useServer } from "../support/protocol-target.ts";

const api = useServer();

/** Sends a request to a note that holds "held", and returns the reply and the value afterwards. */
async function onHeldNote(send) {
  const ns = fresh();
  await api.set(ns, "key", "held");
  const reply = await send(`/kv/${ns}/key`);
  return { reply, after: await api.note(ns, "key") };
}

async function expectKept(send, start) {
  const { reply, after } = await onHeldNote(send);
  expectRefusal(reply, start);
  expect(after).toBe("held");
}

const EVERY_WRITE = [
  (query) => (note) => api.get(`${note}/set/new?${query}`),
  (query) => (note) => api.get(`${note}/set?value=new&${query}`),
  (query) => (note) => api.post(`${note}?${query}`, { value: "new" }),
  (query) => (note) => api.get(`${note}/delete?${query}`),
  (query) => (note) => api.post(`${note}/delete?${query}`, {}),
];

describe("a note", () => {
  it.each(["if=other", "if_rev=0"])("honours ?%s on every write", async (query) => {
    for (const write of EVERY_WRITE) await expectKept(write(query), "409 note");
  });

  it("honours the query of a POST, whatever the body leaves open", async () => {
    await expectKept((note) => api.post(`${note}?if_absent=1`, { value: "new" }), "409 note");
    await expectKept(
      (note) => api.post(`${note}?if_absent=1`, { value: "new", if_absent: true }),
      "409 note",
    );
    await expectKept((note) => api.post(`${note}/delete?if=other`, { if: null }), "409 note");
  });

  it.each([
    ...[
      "if_absent",
      "ifAbsent=1",
      "IF_ABSENT=1",
      "if-absent=1",
      "if_absnet=1",
      "if+absent=1",
      "if_not_exists=1",
      "nx=1",
      "n=1&amp;if_absent=1",
      "n=1&amp;amp;if_absent=1",
      "n=1&%2338;if_absent=1",
      "n=1\\u0026if_absent=1",
      "%20ok?if_absent=1",
      "?if_absent=1",
      "n=1?if_absent=1",
      "format=text;if_absent=1",
      "if_absent%3D1",
      "n=1%26if_absent%3D1",
      "if_absent=1&if_absent=0",
      "if_absent[]=1",
    ].map((query) => [query, "if_absent"]),
    ...["ifRev=1", "if_rve=1", "if_revision=1", "rev=1", "if_rev", "if_rev="].map((query) => [
      query,
      "if_rev",
    ]),
    ...["If=old", "if_value=old", "ifMatch=old", "expected=old", "if_anything=1"].map((query) => [
      query,
      "if",
    ]),
    ...["TTL=5", "tll=5", "ttl_seconds=5", "expiresIn=5", "ttl", "n=1?ttl=5", "if=held?ttl=5"].map(
      (query) => [query, "ttl"],
    ),
  ])("refuses ?%s and names %s", async (query, option) => {
    for (const write of EVERY_WRITE) await expectKept(write(query), `400 bad ${option}:`);
  });

  it.each([
    ["/set/new&if_absent=1", "if_absent"],
    ["/set/new&if_absent", "if_absent"],
    ["/set/new&if_absnet=1", "if_absent"],
    ["/set/new/if_absent=1", "if_absent"],
    ["/set/new%20if_absent=1", "if_absent"],
    ["/set/new%3Fif_absent=1", "if_absent"],
    ["/set/new%3Fif_absent%3D1", "if_absent"],
    ["/set/https://example.org/1&if_absent=1", "if_absent"],
    ["/set/new&if=held", "if"],
    ["/set/new/if_rev/3", "if_rev"],
    ["/set/new/ttl/60", "ttl"],
    ["/set/new&ttl=60?if=held", "ttl"],
    ["/set?value=new?if_absent=1", "if_absent"],
  ])("refuses %s and names %s", (rest, option) =>
    expectKept((note) => api.get(note + rest), `400 bad ${option}:`),
  );

  it.each([
    ["", { ifAbsent: true }, "if_absent"],
    ["", { options: { if_absent: true } }, "if_absent"],
    ["", { expires_in: 5 }, "ttl"],
    ["?if_absent=1", { if_absent: false }, "if_absent"],
    ["?if=other", { if: "held" }, "if"],
  ])("refuses a POST%s with %j", async (query, members, option) => {
    for (const action of ["", "/delete"])
      await expectKept(
        (note) => api.post(note + action + query, { value: "new", ...members }),
        `400 bad ${option}:`,
      );
  });

  it("refuses a condition in a header, or in the body of a GET", async () => {
    await expectKept((note) => api.get(`${note}/set/new`, { "if-none-match": "*" }), "400 bad condition:");
    const request = { body: '{"if_rev":0}', headers: { "content-length": "12" } };
    await expectKept((note) => api.send("GET", `${note}/delete`, request), "400 bad condition:");
  });

  it.each([
    "n=1",
    "cb=x",
    "_=17",
    "t=1",
    "ts=1",
    "v=2",
    "r=0.5",
    "id=7",
    "1700000000",
    "nocache",
    "rand=if",
    "ref=422-1-abcd",
    "utm_source=a",
  ])("still takes ?%s", async (query) => {
    for (const write of EVERY_WRITE) expectOk((await onHeldNote(write(query))).reply);
  });

  it.each([
    "i++ and a+b",
    "ttl=60",
    "a&if=b",
    "use if_absent=1",
    "https://example.org/?ttl=60",
    "get /kv/a/b/set/c?if_absent=1",
  ])("stores the encoded value %j, and matches it as a condition", async (value) => {
    const encoded = encodeURIComponent(value);
    for (const rest of [`/set/${encoded}`, `/set?value=${encoded}`]) {
      const { after } = await onHeldNote(async (note) => {
        expectOk(await api.get(note + rest));
        expectOk(await api.get(`${note}${rest}${rest.includes("?") ? "&" : "?"}if=${encoded}`));
      });
      expect(after).toBe(value);
    }
  });
});

describe("a message", () => {
  it.each([
    ["/hi?ID=a", "id"],
    ["/hi?ack=1&amp;id=a", "id"],
    ["/ok?%20sure?id=a", "id"],
    ["/hi&id=a", "id"],
    ["?text=hi?id=a", "id"],
    ["/hi?id=a&id=b", "id"],
    ["/hi?idempotency_key=a", "id"],
    ["/hi?ttl=60", "ttl"],
    ["/hi?if_absent=1", "if_absent"],
  ])("refuses say/ann%s and names %s", async (rest, option) => {
    const room = fresh();
    expectRefusal(await api.get(`/r/${room}/say/ann${rest}`), `400 bad ${option}:`);
    expect((await api.read(room)).count).toBe(0);
  });

  it("refuses a misspelt id in a body", async () => {
    expectRefusal(await api.post(`/r/${fresh()}`, { from: "ann", text: "hi", writeId: "a" }), "400 bad id:");
  });

  it("may speak of options and hold links", async () => {
    const room = fresh();
    for (const text of ["add%20%3Fif_absent=1", "see%20https://example.org/item%3Fid=5"])
      expectOk(await api.get(`/r/${room}/say/ann/${text}`));
    expect(textsOf((await api.read(room)).messages)).toEqual([
      "add ?if_absent=1",
      "see https://example.org/item?id=5",
    ]);
  });
});
