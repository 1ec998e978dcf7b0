import { bridgeError, type Id, type RpcMessage } from "./messages.ts";

/** Requests that await responses. The caller must limit their number. */
export class Pending {
  readonly #waiting = new Map<Id, (response: RpcMessage | undefined) => void>();

  get size(): number {
    return this.#waiting.size;
  }

  has(id: Id): boolean {
    return this.#waiting.has(id);
  }

  /** Replaces any pending request with the same id. */
  expect(id: Id): Promise<RpcMessage | undefined> {
    this.settle(id, undefined);
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  }

  settle(id: Id, response: RpcMessage | undefined): void {
    this.#waiting.get(id)?.(response);
    this.#waiting.delete(id);
  }

  fail(id: Id, reason: string): void {
    this.settle(id, bridgeError(id, reason));
  }

  failAll(reason: string): void {
    for (const id of this.#waiting.keys()) this.fail(id, reason);
  }
}
