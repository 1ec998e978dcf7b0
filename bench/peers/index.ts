import type { Contender, Contenders } from "../harness/rounds.ts";
import { nchan } from "./nchan.ts";
import { ntfy } from "./ntfy.ts";

/** Another server, doing the nearest thing that it has to a row's work. */
export interface Peer {
  name: string;
  /** Undefined if it is not installed. */
  version: () => string | undefined;
  read: (work: {
    names: string[];
    depth: number;
    json?: boolean;
    meanBodyBytes: number;
  }) => Promise<Contender>;
  write: (work: { names: string[] }) => Promise<Contender>;
  wake: (work: { room: string; waiterCount: number }) => Promise<Contender>;
  stream: Peer["wake"];
}

export const PEERS: Peer[] = [ntfy, nchan];

/** Starts each peer that is installed. */
export async function startPeers(start: (peer: Peer) => Promise<Contender>): Promise<Contenders> {
  const contenders: Contenders = {};
  for (const peer of PEERS) if (peer.version()) contenders[peer.name] = await start(peer);
  return contenders;
}

/** Says which peers took part, and which were skipped. */
export function describePeers(): string {
  const states = PEERS.map(
    ({ name, version }) => `${name} ${version() ?? "skipped, as it is not installed"}`,
  );
  return `Peers: ${states.join("; ")}.`;
}
