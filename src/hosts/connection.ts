import { userInfo } from "node:os";
import { type FetchLike, resolveAddress, TechnocoreError } from "../client/internal.ts";
import { isName, NAME_PATTERN } from "../protocol/names.ts";
import { stemOf } from "../protocol/team/mentions.ts";
import { quote } from "../protocol/text.ts";
import { isHost } from "./formats.ts";
import { httpFetch } from "./http-fetch.ts";
import { ownServerFetch, ownServerUrl } from "./own-server.ts";
import { type Project, readConfig } from "./project.ts";

/** The options with which a client reaches a project's server. */
export interface Connection {
  baseUrl: string;
  token: string | undefined;
  fetchImpl: FetchLike;
}

/** The server that a flag, the environment or setup names. Without one, the project uses its own. */
export function namedUrl(project: Project, flag?: string): string | undefined {
  return flag ?? (process.env.TECHNOCORE_URL || readConfig(project)?.url);
}

export function namedNick(flag?: string): string | undefined {
  const nick = flag ?? (process.env.TECHNOCORE_NICK?.trim() || undefined);
  if (nick !== undefined && !isName(nick))
    throw new TechnocoreError(`the name ${quote(nick)} must match /${NAME_PATTERN.source}/.`);
  return nick;
}

/** The name of the person at the keyboard: their login, unless an agent would get the same. */
export function personName(): string {
  let login = process.env.USER ?? "";
  try {
    login ||= userInfo().username;
  } catch {
    // A container may run as a user who has no entry.
  }
  const name = login.toLowerCase().replace(/[^a-z0-9_-]+/g, "-");
  return isName(name) && !isHost(stemOf(name)) && !["agent", "all"].includes(stemOf(name)) ? name : "human";
}

/**
 * Nothing is contacted or started before the first request.
 * @param nick on the project's own server, each name has its own token, which also covers `<nick>-2` and so on.
 */
export function connectionTo(
  project: Project,
  { url = namedUrl(project), nick = personName(), mayStart = true }: ConnectionOptions = {},
): Connection {
  if (!url) {
    const fetchImpl = ownServerFetch(project, { tokenName: stemOf(nick), mayStart });
    return { baseUrl: ownServerUrl(project), token: "", fetchImpl };
  }
  const config = readConfig(project);
  const { origin, token } = resolveAddress({ baseUrl: url });
  const saved =
    config?.url && !token ? resolveAddress({ baseUrl: config.url, token: config.token }) : undefined;
  return { baseUrl: origin, token: saved?.origin === origin ? saved.token : token, fetchImpl: httpFetch };
}

interface ConnectionOptions {
  /** An empty string means the project's own server. */
  url?: string | undefined;
  nick?: string | undefined;
  mayStart?: boolean | undefined;
}
