import { TEAM_FEATURES } from "../../protocol/wire.ts";

// There is one class for each way that a caller can react. No error message holds a key, a signed URL, a private
// name or text that the server chose.

export class TechnocoreError extends Error {
  override name = "TechnocoreError";
}

export interface RefusalFacts {
  /** The nonce that was too low, and the key's last nonce, which it had to exceed. */
  nonce?: string | undefined;
  lastNonce?: string | undefined;
  /** The `seq` of the message, if it was refused because it is already stored. */
  storedSeq?: number | undefined;
  /** The value of the note that made a condition fail. */
  currentValue?: string | undefined;
  /** Who holds the path or task, and until when. */
  holder?: string | undefined;
  expires?: string | undefined;
  isNoteAbsent?: boolean;
  /** Whether the server itself says, with a 5xx status, that it stored nothing. */
  wroteNothing?: boolean;
}

export interface RefusalDetails {
  /** What was asked for, with private names hidden. */
  path: string;
  status: number;
  code: string | undefined;
  body: string;
  facts?: RefusalFacts;
}

/** The server said no. If this was a write, nothing was stored. */
export class RefusedError extends TechnocoreError {
  override name = "RefusedError";
  readonly status: number;
  /** The server's `X-Error-Code`, if it sends one. */
  readonly code: string | undefined;
  /** Private, so that logging the error prints no private name or value. */
  readonly #details: RefusalDetails;

  constructor(details: RefusalDetails) {
    const { path, status, code } = details;
    super(`HTTP ${status}${code ? ` (${code})` : ""} for ${path}`);
    this.status = status;
    this.code = code;
    this.#details = details;
  }

  /** The server's own words on the cause and the remedy. They can quote private names. */
  get help(): string {
    return this.#details.body.trimEnd();
  }

  get facts(): RefusalFacts {
    return this.#details.facts ?? {};
  }
}

/** A budget is spent, and waiting for it would take too long or too many attempts. */
export class RateLimitedError extends RefusedError {
  override name = "RateLimitedError";
  readonly retryAfterSeconds: number | undefined;

  constructor(details: RefusalDetails, retryAfterSeconds: number | undefined) {
    super(details);
    this.retryAfterSeconds = retryAfterSeconds;
  }
}

/** A write's condition did not hold. */
export class ConflictError extends RefusedError {
  override name = "ConflictError";

  /** The note's value at that moment, which is untrusted; `undefined` if there was no note. */
  get current(): string | undefined {
    return this.facts.currentValue;
  }
}

/** Another name holds a path or task. Nothing was taken, and `help` names the path. */
export class PathHeldError extends ConflictError {
  override name = "PathHeldError";
  readonly holder = this.facts.holder;
  /** When that claim ends, unless it is renewed. */
  readonly expires = this.facts.expires;
}

/** No answer came. If this was a write, it was never sent. `cause` is the last failure. */
export class UnreachableError extends TechnocoreError {
  override name = "UnreachableError";
}

/** Something answered, but not as a Technocore server does: a proxy's page, a redirect or another service. */
export class UnexpectedReplyError extends TechnocoreError {
  override name = "UnexpectedReplyError";
  readonly status: number | undefined;

  constructor(problem: string, status?: number) {
    super(`${problem}. Check the server's URL, and any proxy in front of it.`);
    this.status = status;
  }
}

/** A write was sent and it may or may not be stored. Read before you send it again. */
export class WriteMayHaveLandedError extends TechnocoreError {
  override name = "WriteMayHaveLandedError";
  /** The status of the last answer, or 0 if none came. */
  readonly status: number;
  readonly attempts: number;

  constructor(path: string, status: number, attempts: number, options?: ErrorOptions) {
    const last = status === 0 ? "no answer" : `HTTP ${status}`;
    super(
      `the write to ${path} may have landed: it failed after ${attempts} attempts (${last}). Read before you send it again.`,
      options,
    );
    this.status = status;
    this.attempts = attempts;
  }
}

/** The server lacks a feature that has no safe substitute. Nothing was sent. */
export class UnsupportedError extends TechnocoreError {
  override name = "UnsupportedError";
  readonly feature: string;

  constructor(feature: string, neededFor: string, lack = "does not list in /.well-known/agent.json") {
    super(
      `${neededFor} needs the feature "${feature}", which this server ${lack}.${
        TEAM_FEATURES.some((each) => each === feature) ? ' A team server has it: "technocore serve".' : ""
      }`,
    );
    this.feature = feature;
  }
}

/** Messages left a room before a reader got to them. This is reported, not thrown. */
export class MessagesLostError extends TechnocoreError {
  override name = "MessagesLostError";
  /** The last `seq` before the lost messages. */
  readonly after: number;
  /** How many; `undefined` if the room has started over, so that nobody can tell. */
  readonly count: number | undefined;

  constructor(path: string, after: number, count: number | undefined) {
    super(
      count === undefined
        ? `${path} has started over and no longer reaches seq ${after}; messages may have been lost.`
        : `${count} messages after seq ${after} were lost: they left ${path} before they were read.`,
    );
    this.after = after;
    this.count = count;
  }
}

export class LeaseLostError extends TechnocoreError {
  override name = "LeaseLostError";
}

/** A change to a DID note would cancel something that is in force. Nothing was sent: pass `replace` to go on. */
export class WouldReplaceError extends TechnocoreError {
  override name = "WouldReplaceError";
}

/** A DID has retired its key, so it takes no mail and makes no delegation. */
export class RetiredKeyError extends TechnocoreError {
  override name = "RetiredKeyError";

  constructor(did: string) {
    super(`${did} is retired: its key may be in other hands. Use the new DID that its owner gives you.`);
  }
}

/** Other users of this machine can read a key file. */
export class KeyPermissionError extends TechnocoreError {
  override name = "KeyPermissionError";
}

/** A key file is encrypted, and its passphrase is missing or wrong. */
export class PassphraseError extends TechnocoreError {
  override name = "PassphraseError";
}
