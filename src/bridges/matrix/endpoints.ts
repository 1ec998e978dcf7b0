import { parseObject } from "../../protocol/json.ts";
import { bearerOf, isSameSecret } from "../../serving/secrets.ts";
import { type Handler, type Incoming, json, Refusal, type Reply } from "../core/listener.ts";

/** A homeserver sends a transaction until it is taken, so this is well past a hundred of the largest events. */
const MAX_TRANSACTION_BYTES = 32 * 1024 * 1024;

const refusal = (status: number, errcode: string, error: string): Reply => json({ errcode, error }, status);

/**
 * The Application Service API, at its paths of today and its legacy ones.
 * @param take gets each event, and gets it again if the transaction is repeated.
 */
export function serviceEndpoints(hsToken: string, take: (event: unknown) => void): Handler {
  async function transaction(request: Incoming): Promise<Reply> {
    const body = parseObject((await request.body(MAX_TRANSACTION_BYTES)).toString());
    if (!body) return refusal(400, "M_NOT_JSON", "the body must be a JSON object.");
    if (!Array.isArray(body.events)) return refusal(400, "M_BAD_JSON", "events must be an array.");
    for (const event of body.events) take(event);
    return json({});
  }

  // All rooms are made at the start. The bridge's own look-up of an alias comes here too, so this cannot wait for it.
  const absent: Handler = async () => refusal(404, "M_NOT_FOUND", "the bridge makes nothing on demand.");
  const routes: [RegExp, string, Handler][] = [
    [/^(\/_matrix\/app\/v1)?\/transactions\/[^/]+$/, "PUT", transaction],
    [/^(\/_matrix\/app\/v1)?\/(users|rooms)\/.+$/, "GET", absent],
    [/^\/_matrix\/app\/v1\/ping$/, "POST", async () => json({})],
  ];

  return async (request) => {
    const [, method, handle] = routes.find(([pattern]) => pattern.test(request.url.pathname)) ?? [];
    if (!handle)
      return refusal(404, "M_UNRECOGNIZED", "this is a Matrix application service, with no such path.");
    if (method !== request.method) return refusal(405, "M_UNRECOGNIZED", `use ${method}.`);
    // Homeservers before Matrix 1.4 send it in the query. If there are two, both must be right.
    const tokens = [bearerOf(request.headers) ?? [], request.url.searchParams.getAll("access_token")].flat();
    if (tokens.length === 0) return refusal(401, "M_MISSING_TOKEN", "send the hs_token as the bearer.");
    if (!tokens.every((token) => isSameSecret(token, hsToken)))
      return refusal(
        403,
        "M_FORBIDDEN",
        "that is not the hs_token. Load the bridge's registration file again.",
      );
    return handle(request).catch((error) => {
      if (!(error instanceof Refusal)) throw error;
      const { status, headers } = error.reply;
      const reply = refusal(status, status === 413 ? "M_TOO_LARGE" : "M_UNKNOWN", error.message);
      return { ...reply, headers: { ...headers, ...reply.headers } };
    });
  };
}
