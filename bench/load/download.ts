import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";

/**
 * Reads a reply to its end and keeps none of it.
 * @returns The bytes of its body.
 */
export async function download(url: string): Promise<number> {
  const [response] = (await once(get(url, { agent: false }), "response")) as [IncomingMessage];
  if (response.statusCode !== 200) throw new Error(`status ${response.resume().statusCode}`);
  let bytes = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) bytes += chunk.length;
  return bytes;
}
