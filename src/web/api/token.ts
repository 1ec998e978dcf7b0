import { PUBLIC_URL, TOKEN_IN_ADDRESS } from "../state/address.ts";
import { Cell } from "../state/cell.ts";
import { storedCell } from "../state/stored.ts";

/** The token that was typed in, which all tabs share. */
export const savedToken = storedCell<string>("access-token", "");

/** The token that came in the address. It stays with its tab, so that a link cannot replace the saved one. */
export const tabToken = storedCell<string>("tab-token", "", () => sessionStorage);
if (TOKEN_IN_ADDRESS) tabToken.set(TOKEN_IN_ADDRESS);

/** The host for which the person has allowed a token to travel without TLS. */
export const plainHttpHost = storedCell<string>("plain-http-host", "");

/** Set by a 401, and cleared once the person has answered. */
export const tokenWanted = new Cell(false);

/** Browsers count HTTPS and loopback as secure. Anywhere else, whoever is on the way can read a token. */
export const tokenMayTravel = (): boolean => isSecureContext || plainHttpHost.value === location.host;

/** A token in the address has already travelled this way, by the choice of whoever made the link. */
export const tokenToSend = (): string => tabToken.value || (tokenMayTravel() ? savedToken.value : "");

/** The address to give an agent. It has the token only if the page itself was opened with one. */
export const agentUrl = (): string => (tabToken.value ? `${PUBLIC_URL}/t/${tabToken.value}` : PUBLIC_URL);
