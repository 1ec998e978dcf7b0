import { TOKEN_IN_ADDRESS } from "../state/address.ts";
import { Cell, storedCell } from "../state/cell.ts";

export const savedToken = storedCell<string>("access-token", "");

/** The token from the page's URL. Only this tab uses it, so that a link cannot replace the saved token. */
export const tabToken = storedCell<string>("tab-token", "", () => sessionStorage);
if (TOKEN_IN_ADDRESS) tabToken.set(TOKEN_IN_ADDRESS);

/** The host to which the user has agreed to send a token without TLS. */
export const plainHttpHost = storedCell<string>("plain-http-host", "");

/** The tokens that have had a 401. They stay saved, because the browser may have the only copy. */
export const refusedTokens = new Cell<readonly string[]>([]);

/** Why the page asks for a token: the server needs one, or the user wants to change it. */
export const tokenWanted = new Cell<"needed" | "offered" | undefined>(undefined);

/** Browsers count HTTPS and loopback as secure. Elsewhere, anyone on the network path can read a token. */
export const tokenMayTravel = (): boolean => isSecureContext || plainHttpHost.value === location.host;

/** A token from the URL needs no consent, because loading the page has already sent it. */
const chooseToken = (): string =>
  [tabToken.value, tokenMayTravel() ? savedToken.value : ""].find(
    (token) => token && !refusedTokens.value.includes(token),
  ) ?? "";

/** The token that requests carry, or an empty string. */
export const activeToken = new Cell(chooseToken());
for (const source of [savedToken, tabToken, plainHttpHost, refusedTokens])
  source.subscribe(() => activeToken.set(chooseToken()));
