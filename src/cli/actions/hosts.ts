import { spawn } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { resolveAddress } from "../../client/internal.ts";
import { connectionTo, namedNick, namedUrl, personName } from "../../hosts/connection.ts";
import { HOSTS, isHost } from "../../hosts/formats.ts";
import { runHook } from "../../hosts/hook.ts";
import { reachServer, stopServer } from "../../hosts/own-server.ts";
import { findProject, type Project, readConfig } from "../../hosts/project.ts";
import { writePrivately } from "../../hosts/state-files.ts";
import { stemOf } from "../../protocol/team/mentions.ts";
import { quote } from "../../protocol/text.ts";
import type { Actions } from "../commands.ts";
import type { Flags } from "../flags.ts";
import { printLine } from "../output.ts";

const OPENERS: Partial<Record<NodeJS.Platform, string>> = { darwin: "open", win32: "explorer" };

async function addressOf(
  project: Project,
  flags: Flags<"url" | "nick">,
): Promise<{ url: string; token?: string }> {
  const url = namedUrl(project, flags.url);
  if (url) {
    const { baseUrl, token } = connectionTo(project, { url });
    return { url: baseUrl, token };
  }
  if (!readConfig(project)) {
    const { origin, token } = resolveAddress({});
    return { url: origin, token };
  }
  const tokenName = stemOf(namedNick(flags.nick) ?? personName());
  const { socket, ...address } = await reachServer(project, { tokenName, mayStart: true });
  socket.destroy();
  return address;
}

export const actions: Actions<"hosts"> = {
  async hook(flags, { host }) {
    if (!isHost(host))
      throw new Error(`${quote(host)} is no host. Name one of ${Object.keys(HOSTS).join(", ")}.`);
    await runHook({ ...flags, host });
  },

  async open(flags) {
    const project = findProject();
    const { url, token } = await addressOf(project, flags);
    const page = new URL(`${url}${token ? `/t/${encodeURIComponent(token)}` : ""}/humans`).href;
    await printLine(page);
    // Other users of the machine can read a command line, so the browser gets a token through a private file.
    const redirect = join(project.directory, "open.html");
    if (token)
      writePrivately(redirect, `<!doctype html><meta http-equiv="refresh" content="0;url=${page}">\n`);
    const opener = process.env.BROWSER || OPENERS[process.platform] || "xdg-open";
    spawn(opener, [token ? pathToFileURL(redirect).href : page], { detached: true, stdio: "ignore" })
      // Without a browser, the printed address is the result.
      .on("error", () => {})
      .unref();
  },

  async stop() {
    const wasRunning = await stopServer(findProject());
    await printLine(
      wasRunning
        ? "stopped; the next hook or command starts it again"
        : "this project's server is not running",
    );
  },
};
