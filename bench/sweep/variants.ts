import type { Request } from "../load/connection.ts";
import type { RequestCase } from "./case.ts";

/** Ten times this is just within the longest message. */
export const LONG_TEXT_TENTH = 409;

function asJson(request: Request): Request {
  const withFormat = (path: string) => `${path}${path.includes("?") ? "&" : "?"}format=json`;
  return typeof request === "string" ? withFormat(request) : { ...request, path: withFormat(request.path) };
}

function variant(
  original: RequestCase,
  id: string,
  work: string,
  change: (request: Request) => Request,
): RequestCase {
  return {
    ...original,
    id: `${original.id}-${id}`,
    work: `${original.work}, ${work}`,
    at(size) {
      const job = original.at(size);
      return { ...job, request: (serial) => change(job.request(serial)) };
    },
  };
}

/** The case with a text reply, and with a JSON one. */
export function inBothFormats(original: RequestCase): RequestCase[] {
  return [variant(original, "text", "text", (request) => request), variant(original, "json", "JSON", asJson)];
}

/** The case with a gzip reply, and with a Brotli one. */
export function compressed(original: RequestCase): RequestCase[] {
  return ["gzip", "br"].map((encoding) =>
    variant(original, encoding, encoding, (request) => ({
      ...(typeof request === "string" ? { path: request } : request),
      headers: { "Accept-Encoding": encoding },
    })),
  );
}
