import { expect, test } from "vitest";
import { expectOk } from "../support/expectations.ts";
import { createSigner } from "../support/signer.ts";
import { startTeam } from "../support/team.ts";

test("a wait that names a standing ends with each change to it, and other reads have none", async () => {
  const { api, admin } = await startTeam();
  const read = async (query) => expectOk(await api.get(`/r/d-club?format=json&${query}`)).json;
  const [owner, member] = [createSigner(), createSigner()];
  await admin("set-owner", { room: "d-club", did: owner.did });
  expectOk(await api.post("/r/d-club", owner.message("d-club", 1, "hello")));
  let { standing } = await read("standing=1");
  expect(standing).toEqual({ tag: expect.any(String), redactions: 0, owner: owner.did, allowed: [] });
  expect(await read("")).not.toHaveProperty("standing");
  expect(await read(`since=1&wait=0.05&standing=${standing.tag}`)).toMatchObject({
    wait_held: true,
    standing,
  });

  const allow = owner.note("room-allow", "d-club", 1, member.did);
  for (const [change, told] of [
    [() => api.post("/kv/topic/d-club", { value: "Über uns" }), { standing: { topic: "Über uns" } }],
    [() => api.post("/kv/room-allow/d-club", allow), { standing: { allowed: [member.did] } }],
    [() => admin("redact", { room: "d-club", seq: 1 }), { standing: { redactions: 1 } }],
    [() => admin("freeze", { room: "d-club" }), { standing: { frozen: true } }],
    [() => admin("delete-room", { room: "d-club" }), { exists: false }],
  ]) {
    const waiting = read(`since=1&wait=300&standing=${standing.tag}`);
    // A read that was sent later has been answered, so the wait has begun.
    await read("");
    await change();
    const reply = await waiting;
    expect(reply).toMatchObject(told);
    ({ standing } = reply);
  }
});
