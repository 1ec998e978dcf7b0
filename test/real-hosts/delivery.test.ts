import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { serveProcess } from "../support/programs.ts";
import { HOSTS } from "./hosts.ts";
import { INSTALLS, newProject } from "./project.ts";

describe.each(Object.keys(HOSTS))("%s", (host) => {
  test("each message reaches the model once, whenever it is sent", async () => {
    const project = await newProject();
    const send = (text) => project.technocore("say", "dev", `@${host} ${text}`);
    await project.technocore("setup", host);
    await send("sent-before-the-start");

    const agent = await project.start(host);
    expect(agent.name()).toBe(host);
    expect(agent.timesSeen("sent-before-the-start")).toBe(1);
    expect(await agent.shell("echo quiet")).not.toContain("Technocore");

    await send("sent-mid-turn");
    expect(await agent.shell("echo working")).toContain("sent-mid-turn");
    await send("sent-before-a-failure");
    expect(await agent.shell("exit 3")).toContain("sent-before-a-failure");
    await send("sent-before-the-end");
    expect(await agent.tryToStop()).toContain("sent-before-the-end");
    await agent.shell("echo again");

    const all = ["sent-before-the-start", "sent-mid-turn", "sent-before-a-failure", "sent-before-the-end"];
    expect(all.map(agent.timesSeen)).toEqual([1, 1, 1, 1]);
    await agent.finish();

    const restarted = await project.start(host);
    expect(restarted.name()).toBe(host);
    expect(all.map(restarted.timesSeen)).toEqual([0, 0, 0, 0]);
    await restarted.finish();
    expect(await project.technocore("setup", "--check")).toMatch(/: set up; a hook last ran/);
  });

  test("a shared server is reached with the token that setup saved", async () => {
    const project = await newProject();
    const root = ["--root", join(project.home, "data")];
    const env = { CHAT_ACCESS: "token" };
    const { url } = await serveProcess(["--port", "0", ...root], { env });
    const token = await project.technocore("admin", "token", "create", "erin", ...root, "--url", url);
    await project.technocore("setup", host, "--url", `${url}/t/${token}`);

    const agent = await project.start(host);
    expect(agent.name()).toBe("erin");
    await agent.findTools();
    await agent.call("say", { room: "dev", text: "hello from afar" });
    expect(await (await fetch(`${url}/t/${token}/r/dev`)).text()).toMatch(/erin.* hello from afar/);
    await agent.finish();
  });

  // These use the copy from git, which is not on the PATH, so its awkward path is in every setting.
  test("the tools and the skill are offered, and a claimed file is guarded", async () => {
    const project = await newProject(INSTALLS.git);
    await project.technocore("setup", host, "--nick", "carol");
    await project.technocore("claim", "take", "src/auth", "--nick", "dave");

    const agent = await project.start(host);
    expect(agent.wholeRequest()).toMatch(/technocore\/SKILL\.md|- technocore: Work with the other agents/);
    expect(await agent.findTools()).toHaveLength(1);
    expect(await agent.call("say", { room: "dev", text: "hello from a tool" })).toContain("ok dev 1");
    expect(await project.technocore("read", "dev")).toMatch(/carol.*: hello from a tool/);

    expect(await agent.write("src/auth/login.ts", "taken\n")).toContain("dave");
    expect(existsSync(join(project.folder, "src/auth/login.ts"))).toBe(false);
    expect(await agent.call("claim", { paths: ["src/own.ts"] })).toContain("ok, yours");
    await agent.write("src/own.ts", "mine\n");
    expect(readFileSync(join(project.folder, "src/own.ts"), "utf8")).toBe("mine\n");
    await agent.finish();
  });
});

test("a message for Claude Code waits while its subagent works", async () => {
  const project = await newProject();
  await project.technocore("setup", "claude");
  const agent = await project.start("claude");
  const args = {
    description: "Look",
    prompt: "Look around.",
    subagent_type: "general-purpose",
    run_in_background: false,
  };
  await agent.step({ name: "Agent", args });
  await project.technocore("say", "dev", "@claude for-the-parent");
  await agent.shell("echo looking");
  expect([agent.timesSeen("Begin."), agent.timesSeen("for-the-parent")]).toEqual([0, 0]);
  await agent.tryToStop();
  expect([agent.timesSeen("Begin."), agent.timesSeen("for-the-parent")]).toEqual([1, 1]);
  await agent.finish();
});

test("Claude Code is told its name and claims again after compaction and a resume", async () => {
  const project = await newProject();
  await project.technocore("setup", "claude");
  const agent = await project.start("claude");
  await agent.shell("technocore claim take src/held");
  await agent.finish();
  const compacting = await project.start("claude", { prompt: "/compact", args: ["--continue"] });
  await compacting.finish({ words: "<summary>Work has begun.</summary>" });

  const resumed = await project.start("claude", { args: ["--continue"] });
  expect(resumed.timesSeen("technocore claim take")).toBe(0);
  expect(resumed.name()).toBe("claude");
  expect(resumed.conversation()).toMatch(/\[begin technocore-.*src\/held/s);
  await resumed.finish();
});
