const folder = new URL(".", location.href);
const [tokenPrefix = "", token] = /\/t\/([^/]+)\/$/.exec(folder.pathname) ?? [];

/** The token under which the page was opened, as `/t/<token>/humans`. */
export const TOKEN_IN_ADDRESS: string | undefined = token;

/** The server's URL, without any token. */
export const PUBLIC_URL = folder.origin + folder.pathname.slice(0, -(tokenPrefix.length || 1));

// Links on the page are relative, so removing the token from the address bar keeps it out of all of them.
if (token) history.replaceState(null, "", `${PUBLIC_URL}/humans${location.search}${location.hash}`);
