import { createHmac, randomBytes, randomUUID } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { LRUCache } from "lru-cache";
import { isName, NAME_PATTERN } from "../protocol/names.ts";
import { type Agent, createMemory, type Memory } from "./agent.ts";
import type { RpcMessage } from "./messages.ts";

// Many agents share one HTTP endpoint, often from one address. This tells them apart.

export const SESSION_HEADER = "mcp-session-id";
/** Forgetting a caller loses nothing: at worst it is shown one page of its inbox again. */
const MAX_CALLERS = 1024;

export interface CallerRequest {
  headers: IncomingHttpHeaders;
  query: ReadonlyMap<string, string> | URLSearchParams;
  /** Identifies the caller's token, or else its address. */
  client: string;
}

/** What the endpoint acts with. `name` gives nothing unless a name was configured or comes with a token. */
export type SharedAgent = Omit<Agent, "name" | keyof Memory> & {
  name(): Promise<string | undefined> | string | undefined;
};

export interface Caller {
  agent: Agent;
  /** Differs between any two callers that can be told apart. */
  key: string;
  /** For a response that ends a handshake. The host sends it back with each later request. */
  newSession: string | undefined;
}

const NO_NAME =
  "this connection has no name of its own, so other agents could share its inbox and claims. Add nick=<name> to the query of the MCP URL, or use an access token.";

export class Callers {
  readonly #memories = new LRUCache<string, Memory>({ max: MAX_CALLERS });
  readonly #secret = randomBytes(16);

  /** @param needsOwnName refuses a call, where otherwise two agents might act under one name. */
  identify(
    { headers, query, client }: CallerRequest,
    message: RpcMessage | null | undefined,
    shared: SharedAgent,
    needsOwnName: boolean,
  ): Caller {
    const nick = query.get("nick") || undefined;
    const session = headers[SESSION_HEADER];
    // Revision 2026-07-28 has no sessions, but names the host's program in each request.
    const program = [headers["user-agent"], message?.params?._meta?.["io.modelcontextprotocol/clientInfo"]];
    const key = this.#digest([client, nick, session ?? program]);
    const memory = this.#memories.get(key) ?? createMemory();
    this.#memories.set(key, memory);

    const name = async (): Promise<string> => {
      if (nick && !isName(nick)) throw new Error(`nick in the MCP URL must match /${NAME_PATTERN.source}/.`);
      const chosen = nick ?? (await shared.name());
      if (chosen) return chosen;
      // A session's name comes from its id alone, so that all servers behind a balancer agree on it.
      if (session)
        return `anon-${createHmac("sha256", "name").update(`${session}`).digest("hex").slice(0, 6)}`;
      if (needsOwnName) throw new Error(NO_NAME);
      return `anon-${key.slice(0, 6)}`;
    };
    const newSession = message?.method === "initialize" ? randomUUID() : undefined;
    return { agent: { ...shared, ...memory, name }, key, newSession };
  }

  /** It is keyed, so that a name made from it does not reveal an address. */
  #digest(parts: unknown[]): string {
    return createHmac("sha256", this.#secret).update(JSON.stringify(parts)).digest("hex");
  }
}
