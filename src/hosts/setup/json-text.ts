import { type JSONPath, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";

// Edits JSON with comments as text, so that every byte outside the edited member stays, and removing a
// member undoes adding it. The parser's own `modify` reformats neighbouring lines and drops their comments.

/** The text of each object or array that the user had left empty, by its dotted path. */
export type EmptyContainers = Record<string, string>;

const COMMENTS = /\/\/.*|\/\*[\s\S]*?\*\//g;

const splice = (text: string, start: number, end: number, inserted = ""): string =>
  text.slice(0, start) + inserted + text.slice(end);
const endOf = (node: Node): number => node.offset + node.length;
const sourceOf = (text: string, node: Node): string => text.slice(node.offset, endOf(node));
const isEmpty = (text: string, node: Node): boolean => /^[{[]\s*[\]}]$/.test(sourceOf(text, node));

export const lineEndOf = (text: string): string => (text.includes("\r\n") ? "\r\n" : "\n");

function parse(text: string): Node {
  const errors: ParseError[] = [];
  const root = parseTree(text, errors);
  const [first] = errors;
  if (first) {
    const line = text.slice(0, first.offset).split("\n").length;
    const problem = printParseErrorCode(first.error).replace(/\B[A-Z]/g, " $&");
    throw new Error(`line ${line} is not valid JSON (${problem.toLowerCase()})`);
  }
  if (root?.type !== "object") throw new Error("it is not a JSON object");
  return root;
}

/** Of two members with one name, the last counts, as it does for the hosts. */
function childOf(node: Node, step: string | number): Node | undefined {
  if (node.type === "array") return typeof step === "number" ? node.children?.[step] : undefined;
  return node.children?.filter((member) => member.children?.[0]?.value === step).at(-1)?.children?.[1];
}

const nodeAt = (text: string, path: JSONPath): Node | undefined =>
  path.reduce<Node | undefined>((node, step) => node && childOf(node, step), parse(text));

function plainValue(node: Node): unknown {
  const children = node.children ?? [];
  if (node.type === "array" || node.type === "property") return children.map(plainValue);
  return node.type === "object"
    ? Object.fromEntries(children.map(plainValue) as [string, unknown][])
    : node.value;
}

export function valueAt(text: string, path: JSONPath): unknown {
  const node = nodeAt(text, path);
  return node && plainValue(node);
}

function indentAt(text: string, offset: number): string {
  return /^[ \t]*/.exec(text.slice(text.lastIndexOf("\n", offset) + 1))?.[0] ?? "";
}

/** Lays a value out in the file's own indentation and line ends. */
function format(text: string, value: unknown, indent: string): string {
  return JSON.stringify(value, null, indentUnitOf(text)).replaceAll("\n", lineEndOf(text) + indent);
}

const indentUnitOf = (text: string): string => /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";

function addLast(text: string, container: Node, label: string, value: unknown): string {
  const last = container.children?.at(-1);
  if (last && !sourceOf(text, container).includes("\n"))
    return splice(text, endOf(last), endOf(last), `, ${label}${JSON.stringify(value)}`);
  const outer = indentAt(text, container.offset);
  const inner = outer + indentUnitOf(text);
  const member = lineEndOf(text) + inner + label + format(text, value, inner);
  const close = endOf(container) - 1;
  if (isEmpty(text, container))
    return splice(text, container.offset + 1, close, member + lineEndOf(text) + outer);
  // The member goes after any comment that follows the last one, and the comma before that comment.
  const end = text.slice(0, close).trimEnd().length;
  const added = splice(text, end, end, member);
  return last ? splice(added, endOf(last), endOf(last), ",") : added;
}

/** Sets the value at `path`, making the objects and arrays on the way. A number in `path` appends to an array. */
export function setValue(text: string, path: JSONPath, value: unknown, empties: EmptyContainers): string {
  let node = parse(text);
  for (const [depth, step] of path.entries()) {
    const here = path.slice(0, depth).join(".");
    const type = typeof step === "number" ? "array" : "object";
    if (node.type !== type) throw new Error(`"${here}" is not an ${type}`);
    const child = typeof step === "number" ? undefined : childOf(node, step);
    if (!child) {
      if (depth > 0 && isEmpty(text, node)) empties[here] = sourceOf(text, node);
      const nested = path
        .slice(depth + 1)
        .reduceRight((inner, key) => (typeof key === "number" ? [inner] : { [key]: inner }), value);
      return addLast(text, node, type === "array" ? "" : `${JSON.stringify(step)}: `, nested);
    }
    node = child;
  }
  return splice(text, node.offset, endOf(node), format(text, value, indentAt(text, node.offset)));
}

/** The offset of the comma that follows a member, past any comments. */
function commaAfter(text: string, member: Node): number {
  const between = /^(?:\s|\/\/.*|\/\*[\s\S]*?\*\/)*/.exec(text.slice(endOf(member)))?.[0] ?? "";
  return endOf(member) + between.length;
}

function removeMember(text: string, container: Node, member: Node): string {
  const siblings = container.children ?? [];
  const index = siblings.indexOf(member);
  const previous = siblings[index - 1];
  const beforeComma = index < siblings.length - 1 ? member : previous;
  const comma = beforeComma && commaAfter(text, beforeComma);
  const spaceStart = text.slice(0, member.offset).trimEnd().length;
  // If the line goes on after the member, a line comment above it must keep the line break that ends it.
  const gap = text.slice(previous ? endOf(previous) : container.offset, spaceStart);
  const followsLineComment = gap.match(COMMENTS)?.at(-1)?.startsWith("//");
  const endsLine = /^,?[ \t]*\r?\n/.test(text.slice(endOf(member)));
  const start = followsLineComment && !endsLine ? member.offset : spaceStart;
  if (comma === undefined) return splice(text, start, endOf(member));
  return comma < start
    ? splice(splice(text, start, endOf(member)), comma, comma + 1)
    : splice(splice(text, comma, comma + 1), start, endOf(member));
}

/** Removes the value at `path`, and each container that this empties, unless the user had it empty before. */
export function removeValue(text: string, path: JSONPath, empties: EmptyContainers): string {
  const node = nodeAt(text, path);
  const member = node?.parent?.type === "property" ? node.parent : node;
  if (!member?.parent) return text;
  const rest = removeMember(text, member.parent, member);
  const parentPath = path.slice(0, -1);
  const parent = nodeAt(rest, parentPath);
  if (!parent || !isEmpty(rest, parent)) return rest;
  const original = empties[parentPath.join(".")];
  delete empties[parentPath.join(".")];
  return original
    ? splice(rest, parent.offset, endOf(parent), original)
    : removeValue(rest, parentPath, empties);
}
