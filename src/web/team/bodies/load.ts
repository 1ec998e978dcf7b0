import type { Place } from "../../../client/core/paths.ts";
import { type BodyInfo, readBody, sha256Hex } from "../../../client/core/team/bodies.ts";
import { transport } from "../../api/http.ts";

const MAX_CACHED_CHARS = 4_000_000;

export interface LoadedBody {
  text: string;
  /** Of the text that came. A browser cannot compute it over plain HTTP. */
  sha256: string | undefined;
}

/** By digest, oldest first. A row that scrolls out of the document and back then has its full height at once. */
const cache = new Map<string, LoadedBody>();
let cachedChars = 0;

/** Bodies load two at a time, because a browser has six connections to a host and sending needs one of them. */
const queues: Promise<unknown>[] = [Promise.resolve(), Promise.resolve()];

export const cachedBody = ({ sha256 }: BodyInfo): LoadedBody | undefined => cache.get(sha256);

function remember(sha256: string, body: LoadedBody): void {
  if (!cache.has(sha256)) cachedChars += body.text.length;
  cache.set(sha256, body);
  for (const [oldest, { text }] of cache) {
    if (cachedChars <= MAX_CACHED_CHARS) break;
    cache.delete(oldest);
    cachedChars -= text.length;
  }
}

export function loadBody(place: Place, info: BodyInfo, signal: AbortSignal): Promise<LoadedBody> {
  const loading = Promise.resolve(queues.shift()).then(async () => {
    signal.throwIfAborted();
    const text = await readBody(transport, place, { signal });
    const body = { text, sha256: isSecureContext ? await sha256Hex(text) : undefined };
    // A note may have been rewritten since it was listed.
    if ((body.sha256 ?? info.sha256) === info.sha256) remember(info.sha256, body);
    return body;
  });
  queues.push(loading.catch(() => {}));
  return loading;
}
