import { compile } from "html-to-text";
import type { Post } from "./vocabulary.ts";

const HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"];

const toText = compile({
  wordwrap: false,
  // The converter recurses, and no real post nests this deep.
  limits: { maxDepth: 64 },
  selectors: [
    { selector: "a", options: { hideLinkHrefIfSameAsText: true } },
    // Mastodon gives this class to hashtags too.
    { selector: "a[class~=mention]", format: "inline" },
    { selector: "script", format: "skip" },
    { selector: "style", format: "skip" },
    ...HEADINGS.map((selector) => ({ selector, format: "block" })),
    ...["tr", "td", "th"].map((selector) => ({ selector, format: "block" })),
  ],
});

/** Indented text, such as code, needs `pre` to keep its spaces. */
export function htmlOf(text: string): string {
  const escaped = text.replace(/[&<>"]/g, (mark) => `&#${mark.charCodeAt(0)};`);
  return /\n[ \t]/.test(text) ? `<pre>${escaped}</pre>` : `<p>${escaped.replace(/\r?\n/g, "<br>")}</p>`;
}

/** A post's title, content warning, text and the addresses of its attachments. */
export function plainTextOf({ name, summary, content, attachment }: Post): string {
  return [name, toText(summary), toText(content), ...attachment]
    .map((part) => part.trim())
    .filter(Boolean)
    .join(" | ");
}
