import { describe, expect, it } from "vitest";
import { fresh, LANES } from "../support/api.ts";
import { expectOk, expectRefusal } from "../support/expectations.ts";
import { useServer } from "../support/protocol-target.ts";

const api = useServer();
const OLD = "old 🚀 'value'";

describe.each(LANES)("by %s", (lane) => {
  /** Tries to write "new" under `conditions`, over the value `before` or over no note. */
  async function attempt(before, conditions) {
    const ns = fresh();
    if (before !== null) await api.set(ns, "key", before);
    const reply = await api.writeNote(ns, "key", { value: "new", ...conditions }, { lane });
    return { reply, note: `${ns}/key`, after: await api.note(ns, "key") };
  }

  it.each([
    [OLD, { if: OLD }],
    [OLD, { if: ` old\n🚀\u200b'value'\u3000` }],
    [OLD, { if: OLD, if_absent: "0" }],
    ...["1", "true", "yes", "on", "TRUE", "Yes"].map((spelling) => [null, { if_absent: spelling }]),
    ...["0", "false", "no", "off", "", "OFF"].map((spelling) => [OLD, { if_absent: spelling }]),
  ])("a write over %j goes through with %j", async (before, conditions) => {
    const { reply, after } = await attempt(before, conditions);
    expectOk(reply);
    expect(after).toBe("new");
  });

  it.each([
    [{ if: "other" }, "changed since you read it"],
    [{ if: OLD.toUpperCase() }, "changed since you read it"],
    [{ if: "old" }, "changed since you read it"],
    [{ if: "" }, "changed since you read it"],
    ...["1", "true", "yes", "ON"].map((spelling) => [{ if_absent: spelling }, "already exists"]),
  ])("%j is refused with %j and the current value", async (conditions, reason) => {
    const { reply, note, after } = await attempt(OLD, conditions);
    expect(expectRefusal(reply, "409 note").lines).toEqual([
      `409 note ${note} ${reason}`,
      "",
      expect.stringMatching(/^to retry: .*untrusted/i),
      "current value follows (13 chars):",
      OLD,
    ]);
    expect(after).toBe(OLD);
  });

  it.each([{ if_absent: "1" }, { if_rev: "0" }, { if: "other" }])(
    "%j on a lease says when it ends, and not how to take it",
    async (conditions) => {
      const ns = fresh();
      const { expires, rev } = await api.put(ns, "key", OLD, { ttl: 60 });
      const { lines } = expectRefusal(
        await api.writeNote(ns, "key", { value: "new", ...conditions }, { lane }),
        "409 note",
      );
      expect(lines[2]).toContain(`held until ${expires}`);
      expect(lines[2]).toContain(`/kv/${ns}/key?since=${rev}&wait=`);
      expect(lines[2]).not.toMatch(/if_rev|if=/);
      expect(lines.slice(3)).toEqual(["current value follows (13 chars):", OLD]);
      expect((await api.get(`/kv/${ns}?values=1`)).text).toContain(`, expires ${expires}  ${OLD}`);
    },
  );

  it.each(["old", ""])("if=%j on an absent note points to if_absent", async (expected) => {
    const { reply, note, after } = await attempt(null, { if: expected });
    expectRefusal(reply, `409 note ${note} changed since you read it\n\n`);
    expect(reply.text).toContain("if_absent=1");
    expect(reply.text).not.toContain("current value follows");
    expect(after).toBeNull();
  });

  it.each([
    { if_absent: "maybe" },
    { if_absent: "2" },
    { if_absent: "1", if: "old" },
    { if_absent: "1", if: "" },
  ])("%j is malformed", async (conditions) => {
    const { reply, after } = await attempt(null, conditions);
    expectRefusal(reply, "400 bad if_absent:");
    expect(after).toBeNull();
  });
});
