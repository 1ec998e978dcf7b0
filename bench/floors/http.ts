import { join } from "node:path";
import { PROJECT } from "../harness/checkout.ts";
import type { Contender } from "../harness/rounds.ts";
import { type Server, startNodeServer } from "../harness/servers.ts";
import { repeatingLoad } from "../load/wrk.ts";
import type { Behaviour } from "./bare-server.ts";

/** Requests that the real server answered, and the mean size of its replies. */
export interface TrafficSample {
  paths: string[];
  meanBodyBytes: number;
}

const BARE_SERVER = join(PROJECT, "bench/dist/bare-server.js");

export function startBareServer(behaviour: Behaviour, bodyBytes: number): Promise<Server> {
  return startNodeServer([BARE_SERVER, behaviour, String(bodyBytes)]);
}

/** Requests a second that bare `node:http` takes, given the same requests and as many bytes to send. */
export async function httpFloor({ paths, meanBodyBytes }: TrafficSample): Promise<Contender> {
  const { url } = await startBareServer("reply", meanBodyBytes);
  return repeatingLoad(url, paths);
}
