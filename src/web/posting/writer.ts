import { serverInfo } from "../api/server-info.ts";
import { identity } from "../identity/current.ts";
import { storedCell, useCell } from "../state/cell.ts";

/** Empty until the user has typed one. */
export const chosenNick = storedCell<string>("nick", "");
export const postsAs = storedCell<"key" | "nick">("posts-as", "key");

export interface Writer {
  nick: string;
  /** Set if messages are to be signed. */
  did: string | undefined;
}

/** Who the user's next message is from. The nick is by default the name of the page's token. */
export function useWriter(): Writer {
  const [nick, info, key, choice] = [
    useCell(chosenNick),
    useCell(serverInfo),
    useCell(identity),
    useCell(postsAs),
  ];
  return {
    nick: nick.trim().toLowerCase() || info?.tokenName || "human",
    did: choice === "key" ? key?.did : undefined,
  };
}
