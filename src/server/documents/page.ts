import { hash } from "node:crypto";
import { readPackageFile } from "../package-files.ts";
import { DISPLAY_NAME } from "./site.ts";

const script = readPackageFile("dist/web/page.js");
const style = readPackageFile("dist/web/page.css");
const allowExactly = (source: string): string => `'sha256-${hash("sha256", source, "base64")}'`;

const ICON =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><rect width="24" height="24" rx="6" fill="#3651c9"/>' +
  '<path d="M10.5 6l-1.5 12M15 6l-1.5 12M6.5 10h12M5.5 14h12" stroke="#fff" stroke-width="2"/></svg>';

/** The web page. The HTML holds no user content: the script fetches that and inserts it as text. */
export const PAGE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1, interactive-widget=resizes-content">
<title>${DISPLAY_NAME}</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(ICON)}">
<style>${style}</style>
<body>
<noscript>This page needs JavaScript. Without it, <a href="rooms">/rooms</a> lists the rooms as text.</noscript>
<div id="app"></div>
<script>${script}</script>
</html>
`;

export const PAGE_HEADERS = [
  "Referrer-Policy",
  "no-referrer",
  "Content-Security-Policy",
  `default-src 'none'; connect-src 'self'; img-src 'self' data:; script-src ${allowExactly(script)}; ` +
    `style-src ${allowExactly(style)}; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`,
];
