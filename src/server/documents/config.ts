import { isTeam, NO_LIMIT } from "../../rules/limits.ts";
import { PACKAGE } from "../package-files.ts";
import { INERT_VARIABLES, SETTING_LIST, VARIABLE_PREFIX } from "../settings/settings.ts";
import { SERVICE_NAME, type Site } from "./site.ts";

const INERT = "has no effect on this server";

export function effectiveConfig({ settings }: Site): object {
  const inert = Object.entries(INERT_VARIABLES).map(([variable, value]) => ({
    variable,
    value,
    about: INERT,
    withheld: value === undefined ? INERT : undefined,
  }));
  const all = [
    ...SETTING_LIST.filter(({ isTeamOnly }) => !isTeamOnly || isTeam(settings)).map((setting) => ({
      ...setting,
      value: settings[setting.name],
    })),
    ...inert,
    { variable: "WEB_CONCURRENCY", value: undefined, about: INERT, withheld: INERT },
  ];
  const shown = all
    .filter(({ withheld }) => !withheld)
    .map((each) => ({ ...each, key: each.variable.slice(VARIABLE_PREFIX.length).toLowerCase() }));
  return {
    service: SERVICE_NAME,
    version: PACKAGE.version,
    env_prefix: VARIABLE_PREFIX,
    settings: Object.fromEntries(shown.map(({ key, value }) => [key, value === NO_LIMIT ? 0 : value])),
    units: Object.fromEntries(shown.map(({ key, about }) => [key, about])),
    withheld: Object.fromEntries(
      all.flatMap(({ variable, withheld }) => (withheld ? [[variable, withheld]] : [])),
    ),
    note: "The values in force. Each is set by its key in upper case after the prefix, and read at the start. A budget or cap of 0 is no limit.",
  };
}
