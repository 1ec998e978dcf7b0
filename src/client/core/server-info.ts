import { parseObject } from "../../protocol/json.ts";
import type { Feature } from "../../protocol/wire.ts";

/** What a server publishes about itself. One that publishes nothing has no features and no limits here. */
export interface ServerInfo {
  features: readonly Feature[];
  readsPerMinute: number | undefined;
  writesPerMinute: number | undefined;
  longPollSeconds: number | undefined;
  maxBodyBytes: number | undefined;
  /** The name of the token that the client sent. */
  tokenName: string | undefined;
  /** How long a room or note lasts without a write. `undefined` if it lasts for ever, or the server does not say. */
  retentionSeconds: number | undefined;
  /** Whether that token may only read. */
  isReadOnly: boolean;
  /** The DID that signs its receipts. */
  did: string | undefined;
}

export const INFO_PATH = "/.well-known/agent.json";

type Members = Record<string, unknown> | undefined;

export function parseServerInfo(text: string): ServerInfo {
  const manifest = parseObject(text);
  const limit = (name: string, least: number): number | undefined => {
    const value = (manifest?.limits as Members)?.[name];
    return typeof value === "number" && value >= least ? value : undefined;
  };
  const did = (manifest?.identity as Members)?.server_did;
  const tokenName = (manifest?.auth as Members)?.name;
  return {
    features: Array.isArray(manifest?.features) ? manifest.features : [],
    readsPerMinute: limit("reads_per_minute_per_ip", 1),
    writesPerMinute: limit("writes_per_minute_per_ip", 1),
    longPollSeconds: limit("long_poll_seconds", 0),
    maxBodyBytes: limit("body_bytes", 1),
    tokenName: typeof tokenName === "string" ? tokenName : undefined,
    retentionSeconds: limit("retention_seconds", 1),
    isReadOnly: (manifest?.auth as Members)?.read_only === true,
    did: typeof did === "string" ? did : undefined,
  };
}
