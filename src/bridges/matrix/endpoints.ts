import { parseObject } from "../../protocol/json.ts";
import { bearerOf, isSameSecret } from "../../serving/secrets.ts";
import { type Handler, HttpError, type Incoming, json, type Reply } from "../core/listener.ts";

/** Far above 100 events of the largest size, since a homeserver resends a rejected transaction forever. */
const MAX_TRANSACTION_BYTES = 32 * 1024 * 1024;

const matrixError = (status: number, errcode: string, error: string, headers = {}): Reply =>
  json({ errcode, error }, status, headers);

/**
 * The Application Service API, at its current and legacy paths.
 * @param onEvent gets each event, and gets it again if the transaction is repeated.
 */
export function serviceEndpoints(hsToken: string, onEvent: (event: unknown) => void): Handler {
  async function transaction(request: Incoming): Promise<Reply> {
    const body = parseObject((await request.body(MAX_TRANSACTION_BYTES)).toString());
    if (!body) return matrixError(400, "M_NOT_JSON", "the body must be a JSON object.");
    if (!Array.isArray(body.events)) return matrixError(400, "M_BAD_JSON", "events must be an array.");
    for (const event of body.events) onEvent(event);
    return json({});
  }

  // Rooms are created at startup. This must not wait for that, as the bridge's own alias lookup comes here.
  const absent: Handler = async () => matrixError(404, "M_NOT_FOUND", "the bridge makes nothing on demand.");
  const routes: [RegExp, string, Handler][] = [
    [/^(\/_matrix\/app\/v1)?\/transactions\/[^/]+$/, "PUT", transaction],
    [/^(\/_matrix\/app\/v1)?\/(users|rooms)\/.+$/, "GET", absent],
    [/^\/_matrix\/app\/v1\/ping$/, "POST", async () => json({})],
  ];

  return async (request) => {
    const [, method, handle] = routes.find(([pattern]) => pattern.test(request.url.pathname)) ?? [];
    if (!handle)
      return matrixError(404, "M_UNRECOGNIZED", "this is a Matrix application service, with no such path.");
    if (method !== request.method) return matrixError(405, "M_UNRECOGNIZED", `use ${method}.`);
    // Homeservers before Matrix 1.4 send it in the query. If there are two, both must be right.
    const tokens = [bearerOf(request.headers) ?? [], request.url.searchParams.getAll("access_token")].flat();
    if (tokens.length === 0) return matrixError(401, "M_MISSING_TOKEN", "send the hs_token as the bearer.");
    if (!tokens.every((token) => isSameSecret(token, hsToken)))
      return matrixError(
        403,
        "M_FORBIDDEN",
        "that is not the hs_token. Load the bridge's registration file again.",
      );
    return handle(request).catch((error) => {
      if (!(error instanceof HttpError)) throw error;
      const { status, message, headers } = error;
      return matrixError(status, status === 413 ? "M_TOO_LARGE" : "M_UNKNOWN", message, headers);
    });
  };
}
