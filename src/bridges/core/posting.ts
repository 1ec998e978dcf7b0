import { isTransient, RefusedError, WriteMayHaveLandedError } from "../../client/internal.ts";
import type { Bridge } from "./bridge.ts";
import { Undeliverable } from "./retry.ts";

/** Posts at most once for each `id`, if the server has write ids. Returns the `seq` if known. */
export async function postOnce(
  { client, toInboxes }: Pick<Bridge, "client" | "toInboxes">,
  room: string,
  text: string,
  id: string,
): Promise<number | undefined> {
  const { features } = await client.info();
  const posted = await client.rooms
    .post(room, text, { id: features.includes("write-id") ? id : undefined, bridged: !toInboxes })
    .catch((error) => {
      // An earlier attempt used this id with a different text, so the event is already posted.
      if (!(error instanceof RefusedError && error.code === "id-reused")) throw error;
    });
  return posted?.seq;
}

export const isDuplicate = (error: unknown): boolean => error instanceof RefusedError && error.status === 422;

export const isRetryable = (error: unknown): boolean =>
  isTransient(error) ||
  error instanceof WriteMayHaveLandedError ||
  (error instanceof RefusedError && error.status === 401);

export function giveUpIfRefused(error: unknown): never {
  throw isRetryable(error) ? error : new Undeliverable("it was refused", { cause: error });
}
