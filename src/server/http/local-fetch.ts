import { fromUtf8 } from "../../store/utf8.ts";
import type { Call, Service } from "../service.ts";
import { dispatch } from "./dispatch.ts";
import { replyToError } from "./failure.ts";
import { type Reply, wholeBody } from "./reply.ts";

/** Calls a route without a socket, in the shape of `fetch`. */
export type LocalFetch = (
  url: string,
  init: { method: string; body?: string; signal?: AbortSignal },
) => Promise<Pick<Response, "ok" | "status" | "text"> & { headers: Pick<Headers, "get"> }>;

/** Makes further requests as the caller of `call`, and on its budgets. */
export function localFetch({ caller, headers: { host } }: Call, service: Service): LocalFetch {
  return async (url, { method, body = "", signal }) => {
    const reply = await new Promise<Reply>((respond) =>
      dispatch(
        {
          method,
          url,
          headers: { host },
          origin: caller,
          readBytes: async () => Buffer.from(body),
          onClose: (listener) => (signal?.aborted ? listener() : signal?.addEventListener("abort", listener)),
          hasHungUp: () => !!signal?.aborted,
          respond,
          fail: (error, prefix) => respond(replyToError(error, service, prefix)),
        },
        service,
      ),
    );
    const { status, headers = [] } = reply;
    const get = (name: string): string | null =>
      headers.find((_, at) => at % 2 === 1 && headers[at - 1]?.toLowerCase() === name) ?? null;
    return {
      ok: status === 200,
      status,
      headers: { get },
      text: async () => fromUtf8(await wholeBody(reply)),
    };
  };
}
