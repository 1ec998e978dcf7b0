import { describe, expect, it } from "vitest";
import { fresh } from "../support/api.ts";
import { expectOk, expectRefusal, TEXT } from "../support/expectations.ts";
import { useServer } from "../support/protocol-target.ts";
import { createSigner } from "../support/signer.ts";

const api = useServer();
const signer = createSigner();
const NOT_STRINGS = [7, null, true, ["x"], {}];

describe.each(["/r/room", "/kv/ns/key"])("the body of POST %s", (path) => {
  it.each([
    ["a form", "from=bob&text=hi&value=hi"],
    ["cut JSON", '{"text":"hi"'],
    ["trailing text", "{} {}"],
    ["NaN", '{"extra":NaN}'],
    ["an escaped lone surrogate", '{"from":"bob","text":"\\ud800","value":"\\ud800"}'],
    ["invalid UTF-8", Buffer.from('{"from":"bob","text":"\xff","value":"\xff"}', "latin1")],
  ])("is not JSON if it holds %s", async (_, body) => {
    expectRefusal(await api.send("POST", path, { body }), "400 body must be JSON");
  });

  it.each(["[]", '"text"', "7", "null", "true"])("may not be %s", async (body) => {
    expectRefusal(await api.send("POST", path, { body }), "400 body must be a JSON object");
  });
});

describe("a room POST", () => {
  it.each([
    "application/json",
    "application/json; charset=utf-8",
    "text/plain",
    "application/x-www-form-urlencoded",
  ])("is read as JSON under Content-Type: %s", async (type) => {
    const reply = await api.send("POST", `/r/${fresh()}?format=json`, {
      headers: { "content-type": type },
      body: '{"from":"bob","text":"a+b \\ud83d\\ude80 \\\\ud800"}',
    });
    expect(expectOk(reply).json.posted).toMatchObject({ from: "bob", text: "a+b 🚀 \\ud800" });
  });

  it("counts an empty body as an empty object", async () => {
    expectRefusal(await api.send("POST", "/r/room"), "400 bad from: required");
  });

  it.each([
    [{ text: "hi" }, "400 bad from: required"],
    [{ from: "Bob", text: "hi" }, "400 bad from: 'Bob' must match /"],
    [{ from: " bob", text: "hi" }, "400 bad from: ' bob' must match /"],
    [{ from: signer.did, text: "hi" }, "400 bad from: 'did:key:"],
    [{ from: "bob" }, "400 empty text:"],
  ])("is refused when incomplete or misnamed (%#)", async (fields, refusal) => {
    expectRefusal(await api.post("/r/room", fields), refusal);
  });

  it.each(["from", "text", "did", "sig", "nonce"])("needs %s to be a string", async (field) => {
    const valid = field === "from" ? { text: "hi" } : signer.message("room", 1, "hi");
    for (const value of NOT_STRINGS) {
      const reply = await api.post("/r/room", { ...valid, [field]: value });
      expectRefusal(reply, `400 bad ${field}: must be a string`);
    }
  });

  it("ignores unknown members, and takes format from the query only", async () => {
    const room = fresh();
    const reply = await api.post(`/r/${room}`, { from: "bob", text: "hi", seq: 9, format: "json" });
    expect(expectOk(reply).headers["content-type"]).toBe(TEXT);
    expect((await api.read(room)).last_seq).toBe(1);
  });

  it("trims did, sig and nonce, and ignores from, when signed", async () => {
    const room = fresh();
    const { did, sig } = signer.message(room, 5, "hi");
    const fields = { did: ` ${did}\n`, sig: `\t${sig} `, nonce: " 5 ", text: "hi", from: 7 };
    const reply = expectOk(await api.post(`/r/${room}?format=json`, fields));
    expect(reply.json.posted).toMatchObject({ from: did, nonce: 5, sig });
  });

  it.each([undefined, "", "  "])("is unsigned when did is %j, whatever sig and nonce hold", async (did) => {
    const fields = { did, sig: 7, nonce: null, from: "bob", text: "hi" };
    const { posted } = expectOk(await api.post(`/r/${fresh()}?format=json`, fields)).json;
    expect(posted.from).toBe("bob");
    expect(posted).not.toHaveProperty("sig");
  });

  it("does not fall back to the nick when a did comes without its proof", async () => {
    const room = fresh();
    const reply = await api.post(`/r/${room}`, { did: signer.did, from: "bob", text: "hi" });
    expectRefusal(reply, "400 nonce must be 1-19 digits");
    expect((await api.read(room)).count).toBe(0);
  });
});

describe("a note POST", () => {
  it("counts an empty body as an empty value", async () => {
    expectRefusal(await api.send("POST", "/kv/ns/key"), "400 empty text:");
  });

  it.each(["value", "did", "sig", "nonce"])("needs %s to be a string", async (field) => {
    const valid = signer.note("room-owners", "d-room", 1, signer.did);
    for (const value of NOT_STRINGS) {
      const reply = await api.post("/kv/room-owners/d-room", { ...valid, [field]: value });
      expectRefusal(reply, `400 bad ${field}: must be a string`);
    }
  });

  it.each([7, true, ["x"]])("refuses if: %j", async (value) => {
    expectRefusal(await api.post("/kv/ns/key", { value: "x", if: value }), "400 bad if: must be a string");
  });

  it.each([1, ["1"]])("refuses if_absent: %j", async (value) => {
    expectRefusal(await api.post("/kv/ns/key", { value: "x", if_absent: value }), "400 bad if_absent:");
  });

  it("reads if: null as no condition, and if_absent as a boolean too", async () => {
    const path = `/kv/${fresh()}/key`;
    expectOk(await api.post(path, { value: "one", if: null, if_absent: true }));
    expectRefusal(await api.post(path, { value: "two", if_absent: true }), "409 note");
    expectOk(await api.post(path, { value: "two", if: null, if_absent: false }));
  });
});
