import { expect } from "vitest";
import { range } from "./api.ts";
import { expectOk, seqsOf } from "./expectations.ts";
import { teamOf } from "./team.ts";

const bodyFor = (number) => `${number}\r\n\0🚀\n`.repeat(1 + ((number * 997) % 3000));

/**
 * A team's part of the mixed load. Each actor takes numbered steps, one at a time, so after a crash the store must
 * show either the last step that was answered or the one that was under way.
 */
export class TeamLedger {
  #steps = { message: 0, note: 0, take: 0, release: 0, task: 0, read: 0 };
  /** The step that was sent last. */
  #sent = { ...this.#steps };

  actors(api) {
    const team = teamOf(api);
    const steps = this.#steps;
    const step = async (kind, send, number = steps[kind] + 1) => {
      this.#sent[kind] = number;
      await send(number);
      steps[kind] = number;
    };
    return [
      () =>
        step("message", (number) =>
          team.tell("ann", `@bob ${number}`, "handover", { body: bodyFor(number) }),
        ),
      () =>
        step("note", async (number) =>
          expectOk(
            await api.writeNote(
              "drafts",
              "one",
              { value: `${number}`, body: bodyFor(number) },
              { lane: "POST" },
            ),
          ),
        ),
      async () => {
        const { messages, cursor } = await team.inbox("bob", { limit: 2 });
        if (messages.length > 0)
          await step("read", () => team.inbox("bob", { done: cursor }), messages.at(-1).seq);
      },
      () =>
        steps.take - steps.release < 3
          ? step("take", async (number) =>
              expectOk(await team.take("cy", [`${number}/a`, `${number}/b`], "&ttl=86400")),
            )
          : step("release", async (number) => expectOk(await team.release("cy", [`${number}`]))),
      () =>
        step("task", async (number) => {
          await api.put("todo", `t${number}`, "work");
          expect(expectOk(await team.next("dee")).json.task.key).toBe(`t${number}`);
          expectOk(await team.next("dee", { done: `t${number}` }));
        }),
    ];
  }

  async audit(api) {
    const team = teamOf(api);
    const expectReached = (kind, number) => {
      expect([this.#steps[kind], this.#sent[kind]], `the last ${kind}`).toContain(number);
      this.#steps[kind] = this.#sent[kind] = number;
    };

    const records = expectOk(await api.get("/r/handover/export?bodies=1")).lines.map((line) =>
      JSON.parse(line),
    );
    expectReached("message", records.length);
    expect(seqsOf(records.filter(({ seq, body }) => body.text !== bodyFor(seq))), "damaged bodies").toEqual(
      [],
    );
    expectReached("note", Number(await api.note("drafts", "one")));
    if (this.#steps.note > 0)
      expect((await api.get("/kv/drafts/one/body?raw=1")).text).toBe(bodyFor(this.#steps.note));

    const { messages, unread } = await team.inbox("bob");
    expectReached("read", records.length - unread);
    expect(seqsOf(messages)).toEqual(range(this.#steps.read + 1, records.length).slice(0, 50));

    const paths = (await team.claims()).claims.map(({ path }) => path);
    const numbers = paths.map((path) => Number.parseInt(path, 10));
    expectReached("take", Math.max(0, ...numbers));
    expectReached("release", this.#steps.take - paths.length / 2);
    const held = range(this.#steps.release + 1, this.#steps.take).flatMap((number) => [
      `${number}/a`,
      `${number}/b`,
    ]);
    expect(new Set(paths)).toEqual(new Set(held));

    const done = [];
    for (let next = "/claims/todo?format=json"; next; ) {
      const page = expectOk(await api.get(next)).json;
      done.push(...page.done);
      next = page.next;
    }
    expectReached("task", done.length);
  }

  /** Whether every actor has taken a step that was answered. */
  get hasDoneAll() {
    return Object.values(this.#steps).every((number) => number > 0);
  }
}
