const folder = new URL(".", location.href);
const [tokenPrefix = "", token] = /\/t\/([^/]+)\/$/.exec(folder.pathname) ?? [];

/** The token under which the page was opened, as `/t/<token>/humans`. */
export const TOKEN_IN_ADDRESS: string | undefined = token;

/** The server's address, which never holds a token. */
export const PUBLIC_URL = folder.origin + folder.pathname.slice(0, -(tokenPrefix.length || 1));

// Every link on the page is relative, so with the token out of the address, no link can hold it.
if (token) history.replaceState(null, "", `${PUBLIC_URL}/humans${location.search}${location.hash}`);
