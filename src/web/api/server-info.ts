import type { ServerInfo } from "../../client/core/server-info.ts";
import { Cell, useCell } from "../state/cell.ts";
import { RATES, useFollow } from "./follow.ts";
import { transport } from "./http.ts";
import { activeToken } from "./token.ts";

/** What the server offers, and what it says of the page's token. Undefined until it has answered. */
export const serverInfo = new Cell<ServerInfo | undefined>(undefined);

export function useServerInfoLoader(): void {
  useFollow(
    RATES.history,
    async ({ signal }) => {
      serverInfo.set(await transport.info({ signal }));
      return "done";
    },
    [useCell(activeToken)],
  );
}
