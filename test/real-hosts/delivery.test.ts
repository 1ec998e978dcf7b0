import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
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
