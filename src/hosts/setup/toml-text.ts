import { type AST, getStaticTOMLValue, ParseError, parseTOML } from "toml-eslint-parser";
import { lineEndOf } from "./json-text.ts";

// Edits one table of a TOML file as text, so that every byte outside it stays.

function parse(text: string): AST.TOMLProgram {
  try {
    return parseTOML(text);
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    throw new Error(`line ${error.lineNumber} is not valid TOML (${error.message})`, { cause: error });
  }
}

export function tableAt(text: string, path: string[]): unknown {
  return path.reduce<unknown>((table, key) => Object(table)[key], getStaticTOMLValue(parse(text)));
}

/** The sections whose headers are `path` or go on from it, in the file's order. */
function sectionsUnder(text: string, path: string[]): AST.TOMLTable[] {
  return parse(text)
    .body[0].body.filter((node) => node.type === "TOMLTable")
    .filter(({ resolvedKey }) => path.every((key, depth) => resolvedKey[depth] === key));
}

/** A string, or an array of strings, is written alike in JSON and TOML. */
const format = (value: unknown): string =>
  Array.isArray(value) ? `[${value.map(format).join(", ")}]` : JSON.stringify(value);

export function setKey(text: string, path: string[], key: string, value: unknown): string {
  const lineEnd = lineEndOf(text);
  const line = `${key} = ${format(value)}`;
  const section = sectionsUnder(text, path).find(({ resolvedKey }) => resolvedKey.length === path.length);
  if (!section) {
    const content = text.trimEnd();
    const added = `[${path.join(".")}]${lineEnd}${line}`;
    const result = content
      ? content + lineEnd + lineEnd + added + text.slice(content.length)
      : added + lineEnd;
    try {
      parseTOML(result);
    } catch (cause) {
      throw new Error(`"${path[0]}" is written inline, so no [${path.join(".")}] section can follow it`, {
        cause,
      });
    }
    return result;
  }
  const pair = section.body.find((each) => getStaticTOMLValue(each.key).join(".") === key);
  if (pair) return text.slice(0, pair.range[0]) + line + text.slice(pair.range[1]);
  return text.slice(0, section.range[1]) + lineEnd + line + text.slice(section.range[1]);
}

/** Also removes the sections below the table, such as those in which Codex keeps a tool's approval. */
export function removeTable(text: string, path: string[]): string {
  return sectionsUnder(text, path).reduceRight(
    (rest, { range: [start, end] }) => rest.slice(0, start).trimEnd() + rest.slice(end),
    text,
  );
}
