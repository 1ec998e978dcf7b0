import { closest, distance } from "fastest-levenshtein";
import { quote } from "../../protocol/text.ts";
import { StartupError } from "../../store/startup-error.ts";
import { checkSetting, INERT_VARIABLES, SETTING_LIST, type Settings, VARIABLE_PREFIX } from "./settings.ts";

type TextSettings = { [Name in keyof Settings]?: string | undefined };

const VARIABLES = SETTING_LIST.map(({ variable }) => variable);

/**
 * Reads the `CHAT_` variables. A blank one counts as unset.
 *
 * @param flags command-line flags by setting name, which win over the variables.
 * @throws {StartupError} naming the first variable or flag whose value is bad, or a variable that is misspelt.
 */
export function settingsFromEnvironment(
  env: NodeJS.ProcessEnv,
  flags: TextSettings = {},
): { settings: Partial<Settings>; warnings: string[] } {
  const variables = chatVariables(env);
  const settings: Record<string, unknown> = {};
  for (const setting of SETTING_LIST) {
    const flag = flags[setting.name];
    const text = flag ?? variables.get(setting.variable);
    const label = flag === undefined ? setting.variable : `--${setting.name}`;
    if (text !== undefined) settings[setting.name] = checkSetting(setting, setting.fromText(text), label);
  }

  const warnings: string[] = [];
  for (const name of variables.keys()) {
    if (VARIABLES.includes(name) || name in INERT_VARIABLES) continue;
    const meant = VARIABLES.filter((known) => isNearMiss(name, known));
    if (meant.length > 0) {
      throw new StartupError(
        `${quote(name)} is not a setting. Did you mean ${closest(name, meant)}? Correct it or unset it.`,
      );
    }
    if (name.startsWith(VARIABLE_PREFIX)) warnings.push(`${quote(name)} is not a setting, and is ignored.`);
  }
  return { settings, warnings };
}

/** An env file can give a name in any case, after `export`, or behind a byte-order mark, which `trim` removes. */
function chatVariables(env: NodeJS.ProcessEnv): Map<string, string> {
  const variables = new Map<string, string>();
  for (const [spelling, padded] of Object.entries(env)) {
    const name = spelling
      .trim()
      .toUpperCase()
      .replace(/^EXPORT\s+/, "");
    const value = padded?.trim();
    if (!value || !name.startsWith("CHAT")) continue;
    if ((variables.get(name) ?? value) !== value)
      throw new StartupError(`${quote(name)} is set twice, in two spellings and with two values. Unset one.`);
    variables.set(name, value);
  }
  return variables;
}

/** Other programs have `CHAT_` variables too, so only a likely typo or a shortened name counts. */
function isNearMiss(name: string, known: string): boolean {
  const letters = (text: string): string => [...text].sort().join("");
  const maxEdits = Math.ceil((known.length - VARIABLE_PREFIX.length) / 4);
  return (
    distance(name, known) <= maxEdits || letters(name) === letters(known) || known.startsWith(`${name}_`)
  );
}
