import { Refusal, refuse } from "../../rules/refusals.ts";
import type { Service } from "../service.ts";
import { HungUp, type Reply, refusalReply } from "./reply.ts";

/** A placeholder reply for a caller that has hung up. It is not counted as a refusal. */
const AFTER_HANG_UP = refusalReply(refuse("request-timeout").data, "");

export function replyToError(error: unknown, service: Service, prefix = ""): Reply {
  if (error instanceof HungUp) return AFTER_HANG_UP;
  const { logger, traffic, metrics, settings } = service;
  if (!(error instanceof Refusal)) logger.error(error, "a request failed");
  const { data } = error instanceof Refusal ? error : refuse("internal-error");
  const { code } = data;
  const { retryAfter } = (data.facts ?? {}) as { retryAfter?: number };
  traffic.countRefusal(code);
  metrics.countRefusal(code);
  if (retryAfter !== undefined && settings.debug >= 1)
    logger.info({ code, retryAfter }, "asked a caller to wait");
  return refusalReply(data, prefix);
}
