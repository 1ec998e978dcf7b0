import { randomBytes } from "node:crypto";
import { LRUCache } from "lru-cache";
import { type Connection, Transport, type TransportOptions } from "../client/internal.ts";
import type { Project } from "./project.ts";

/** Whom the tools act for. */
export interface Agent extends Connection, Memory {
  /**
   * The name that it posts, claims and reads its inbox under. Only a tool call asks for it.
   * @param meta the call's `_meta`, in which some hosts say which conversation it is from.
   */
  name(meta?: Record<string, unknown>): Promise<string> | string;
  /** Set only over stdio. A caller over HTTP may be on another machine, and must not reach this one's files. */
  project?: Project | undefined;
}

/** What is kept from one call of an agent to its next. */
export interface Memory {
  /** The timeline of the last reply from each path, so that a model which passes only `since` learns of a restore. */
  timelines: LRUCache<string, string>;
  /** A page of the inbox is acknowledged by the next read, which is the first sign that the model got it. */
  inbox: {
    /** Gives the cursor that this read should acknowledge, if there is one. */
    beforeRead(): Promise<string | undefined> | string | undefined;
    afterRead(cursor: string): Promise<void> | void;
  };
}

/** The agent during one tool call. */
export interface Call extends Agent {
  /** Aborts when the call is cancelled. */
  signal: AbortSignal;
  /** Set if the host has asked to hear of progress. */
  reportProgress?: ((seconds: number, total: number) => void) | undefined;
}

const MAX_TIMELINES = 256;

export function createMemory(): Memory {
  let shown: string | undefined;
  return {
    // Unlike `max`, `maxSize` allocates nothing in advance, and a server keeps one of these for each caller.
    timelines: new LRUCache({ maxSize: MAX_TIMELINES, sizeCalculation: () => 1 }),
    inbox: {
      // The cursor is given once. If the server refuses it, the next read only repeats a page.
      beforeRead() {
        const cursor = shown;
        shown = undefined;
        return cursor;
      },
      afterRead(cursor) {
        shown = cursor;
      },
    },
  };
}

export const anonymousName = (): string => `anon-${randomBytes(3).toString("hex")}`;

/** The agent reads each refusal and decides for itself, so requests are neither paced nor retried. */
export function transportForTools(
  options: Pick<TransportOptions, "baseUrl" | "fetchImpl" | "token">,
): Transport {
  return new Transport({
    ...options,
    minReadIntervalMs: 0,
    minWriteIntervalMs: 0,
    maxRetries: 0,
    requestTimeoutMs: 30_000,
  });
}
