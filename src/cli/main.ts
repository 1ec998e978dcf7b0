import { Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { COMMANDS, GROUPS } from "./commands.ts";
import { FLAGS, numberPattern } from "./flags.ts";

const EXIT_USAGE = 2;

/** The bundler fills this in from package.json. */
declare const PACKAGE: { version: string; description: string };
const program = new Command("technocore")
  .description(PACKAGE.description)
  .version(PACKAGE.version)
  .commandsGroup("Help:")
  .helpCommand(true)
  .exitOverride()
  .configureOutput({ outputError: () => {} })
  .addHelpText(
    "after",
    '\nRun "technocore <command> --help" for its flags and an example.\n' +
      "TECHNOCORE_URL names the server, and TECHNOCORE_TOKEN gets you into a private one.",
  );

function addCommand({
  section,
  heading,
  name,
  usage,
  about,
  flags,
  example,
}: (typeof COMMANDS)[number]): void {
  program.commandsGroup(`${heading}:`);
  const words = name.split(" ");
  // Building every command in full would slow the start by a tenth. The top-level help needs only first words.
  const mayRun = process.argv.includes(words[0] ?? "");
  let command = program;
  for (const [depth, word] of words.entries()) {
    command =
      command.commands.find((each) => each.name() === word) ??
      command.command(word).description(GROUPS[words.slice(0, depth + 1).join(" ")] ?? about);
    if (!mayRun && words.length > 1) return;
  }
  if (usage !== name) command.arguments(usage.slice(name.length));
  for (const [spelling, help] of mayRun ? flags.map((flag) => FLAGS[flag]) : []) {
    const pattern = numberPattern(spelling);
    const option = new Option(spelling, help);
    if (pattern) {
      option.argParser((text) => {
        if (!pattern.test(text)) throw new InvalidArgumentError("It must be a number, not below 0.");
        return Number(text);
      });
    }
    command.addOption(option);
  }
  command.addHelpText("after", `\nExample:\n  technocore ${example}`).action(async (...values) => {
    const args = Object.fromEntries(
      command.registeredArguments.map((each, index) => [each.name(), values[index]]),
    );
    await (await import("./actions/index.ts")).runAction(section, name, command.opts(), args);
  });
}

async function fail(error: unknown): Promise<void> {
  if (error instanceof CommanderError && /^commander\.(help|version)/.test(error.code)) {
    // Commander has printed the help. A group without a subcommand is an error, but `technocore` alone is not.
    process.exitCode = process.argv.length > 2 ? error.exitCode : 0;
    return;
  }
  const isUnknown = error instanceof CommanderError && error.code === "commander.unknownCommand";
  (await import("./actions/index.ts")).report(error);
  if (isUnknown) program.outputHelp({ error: true });
  // MCP configurations written for technocore-mcp expect exit code 2 for any wrong argument.
  const isMcpUsage = error instanceof CommanderError && process.argv[2] === "mcp";
  process.exitCode = isUnknown || isMcpUsage ? EXIT_USAGE : 1;
}

// A closed pipe, as in `technocore tail lobby | head -1`, is not an error.
process.stdout.on("error", (error: NodeJS.ErrnoException) =>
  error.code === "EPIPE" ? process.exit() : fail(error).then(() => process.exit()),
);
for (const spec of COMMANDS) addCommand(spec);
void program.parseAsync().catch(fail);
