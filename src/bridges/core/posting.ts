import { isTransient, RefusedError, WriteMayHaveLandedError } from "../../client/internal.ts";
import type { Bridge } from "./bridge.ts";
import { Undeliverable } from "./retry.ts";

/** Posts under the bridge's key. Where the server has write ids, a second call with this `id` stores nothing. */
export async function postOnce(
  { client }: Pick<Bridge, "client">,
  room: string,
  text: string,
  id: string,
): Promise<void> {
  const { features } = await client.info();
  await client.rooms.post(room, text, features.includes("write-id") ? { id } : {}).catch((error) => {
    // The id has another text, so whatever it names has been written.
    if (!(error instanceof RefusedError && error.code === "id-reused")) throw error;
  });
}

/** Whether the room has had this text too often of late. */
export const isRepetitive = (error: unknown): boolean =>
  error instanceof RefusedError && error.status === 422;

/** For a `catch`: passes on a failed write as final, unless waiting or a new token may cure it. */
export function giveUpIfRefused(error: unknown): never {
  const mayPass =
    isTransient(error) ||
    error instanceof WriteMayHaveLandedError ||
    (error instanceof RefusedError && error.status === 401);
  throw mayPass ? error : new Undeliverable("it was refused", { cause: error });
}
