import { join, resolve } from "node:path";
import {
  isOnThisMachine,
  RefusedError,
  readTextFile,
  Transport,
  UnexpectedReplyError,
} from "../client/internal.ts";
import { connectionTo } from "../hosts/connection.ts";
import { httpFetch } from "../hosts/http-fetch.ts";
import { ensureServer, filesOf } from "../hosts/own-server.ts";
import { currentProject, readConfig } from "../hosts/project.ts";
import { ADMIN_TOKEN_FILE, SERVER_DID_FILE } from "../protocol/admin.ts";
import { parseObject } from "../protocol/json.ts";
import type { Flags } from "./flags.ts";

/** Wiping a large store can take minutes. */
const TIMEOUT_MS = 300_000;

export type AdminFlags = Flags<"url" | "root" | "json">;

/** Calls the admin API: a POST if there are arguments, and otherwise a GET. */
export async function callAdmin<Json = Record<string, unknown>>(
  flags: AdminFlags,
  action: string,
  args?: object,
): Promise<Json> {
  const transport = await connectAsAdmin(flags);
  const label = `/admin/${action.split("?")[0]}`;
  try {
    const { text } = await transport.send({
      kind: args ? "write" : "read",
      path: `/admin/${action}`,
      label,
      body: args,
    });
    const json = parseObject(text);
    if (!json) throw new UnexpectedReplyError(`the reply for ${label} is not JSON`);
    return json as Json;
  } catch (error) {
    if (!(error instanceof RefusedError) || error.status !== 404 || error.code === "admin-not-found")
      throw error;
    throw new Error(
      `${transport.origin} did not accept the admin token. Set CHAT_ADMIN_TOKEN to the one that it runs with.`,
    );
  }
}

async function connectAsAdmin(flags: AdminFlags): Promise<Transport> {
  const namesServer = flags.url ?? flags.root ?? (process.env.TECHNOCORE_URL || process.env.CHAT_ROOT);
  const project = namesServer ? undefined : currentProject();
  const server = project ? connectionTo(project) : { baseUrl: flags.url, fetchImpl: httpFetch };
  const options = { ...server, maxRetries: 0, requestTimeoutMs: TIMEOUT_MS };
  if (project && !readConfig(project)?.url) {
    await ensureServer(project);
    const token = readTextFile(join(filesOf(project).data, ADMIN_TOKEN_FILE), "admin file");
    return new Transport({ ...options, token });
  }
  const token =
    process.env.CHAT_ADMIN_TOKEN?.trim() ||
    (await savedToken(flags, new Transport({ ...options, token: "" })));
  return new Transport({ ...options, token });
}

async function savedToken({ root }: AdminFlags, anonymous: Transport): Promise<string> {
  const directory = resolve(root ?? (process.env.CHAT_ROOT?.trim() || "data"));
  const [token, did] = [ADMIN_TOKEN_FILE, SERVER_DID_FILE].map((name) =>
    readTextFile(join(directory, name), "admin file")?.trim(),
  );
  if (!token)
    throw new Error(
      `there is no admin token in ${directory}. Set CHAT_ROOT to the server's data directory, or set CHAT_ADMIN_TOKEN.`,
    );
  // TECHNOCORE_URL may name someone else's server, which must not get this token. Any server can claim
  // any DID, so the address is checked first, and the DID only tells local servers apart.
  if (!isOnThisMachine(anonymous.origin)) {
    throw new Error(
      `the admin token in ${directory} goes only to a server on this machine. Name its loopback address with --url, or set CHAT_ADMIN_TOKEN.`,
    );
  }
  if ((await anonymous.info()).did !== did) {
    throw new Error(
      `${anonymous.origin} is not the server of ${directory}, so its admin token was not sent. Check TECHNOCORE_URL and CHAT_ROOT.`,
    );
  }
  return token;
}
