import { hash } from "node:crypto";
import { readPackageFile } from "../package-files.ts";
import type { Route } from "../service.ts";
import type { Settings } from "../settings/settings.ts";

/** The name by which existing clients know this service. */
export const SERVICE_NAME = "technocore-chat";
export const DISPLAY_NAME = "Technocore";

export const SKILL = readPackageFile("SKILL.md");
export const SKILL_DIGEST = `sha256:${hash("sha256", SKILL)}`;
export const SKILL_DESCRIPTION = /^description: (.*)$/m.exec(SKILL)?.[1] ?? "";

const SAFE_HOST = /^[a-z0-9]([a-z0-9.-]{0,253}[a-z0-9])?(:[0-9]{1,5})?$/;

export interface Site {
  /** The start of absolute URLs. It is empty if unknown, which makes them relative. */
  base: string;
  settings: Settings;
  routes: readonly Route[];
  now: number;
  serverDid: string;
  /** The name of the caller's token. */
  tokenName: string | undefined;
  isReadOnly: boolean;
  mcpVersions: readonly string[] | undefined;
}

/** The caller controls `Host`, so it is used only if it is a plain host name. */
export function baseUrl({ publicUrl }: Settings, host = ""): string {
  const name = host.toLowerCase();
  return publicUrl || (SAFE_HOST.test(name) ? `http://${name}` : "");
}
