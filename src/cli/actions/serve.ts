import { setFlagsFromString } from "node:v8";
import { createLogger, createServer } from "../../server/create-server.ts";
import { settingsFromEnvironment } from "../../server/settings/environment.ts";
import type { Actions } from "../commands.ts";
import { startUpLines } from "../start-up-lines.ts";

export const actions: Actions<"serve"> = {
  async serve({ host, port, root, profile, yes, mcp }) {
    // On a machine with much memory, V8 lets garbage grow to four times the live heap before it collects.
    // This keeps a busy server under 300 MB. A lower value would collect more often, which shows in latency.
    setFlagsFromString("--heap-growing-percent=65");
    const { settings, warnings } = settingsFromEnvironment(process.env, { host, port, root, profile });
    const logger = createLogger(settings.debug);
    const server = await createServer(settings, {
      logger,
      allowTrim: yes,
      mcp: mcp ? (await import("./mcp.ts")).mcpHook() : undefined,
    });
    for (const warning of warnings) logger.warn(warning);

    // npm forwards a terminal's Ctrl-C, so one press arrives twice and a second signal must not force an exit.
    const stopping = new Promise<string>((stop) => process.on("SIGTERM", stop).on("SIGINT", stop));
    process.stdout.write(startUpLines(server, !!mcp));
    logger.info({ signal: await stopping }, "draining");
    await server.close();
    logger.info("stopped");
  },
};
