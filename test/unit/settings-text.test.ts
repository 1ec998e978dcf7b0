import fc from "fast-check";
import { parse } from "jsonc-parser";
import { expect, test } from "vitest";
import { removeValue, setValue } from "../../src/hosts/setup/json-text.ts";

const gap = fc.constantFrom("", " ", "\n", "\r\n\t", " // a, } \n", "/* , // */", "\n  /* b */\n");
const member = fc.tuple(gap, fc.constantFrom("1", '"// x"', "[ ]", '{"a": [1]}'), gap);
const members = (list, label) =>
  list.map(([before, value, after], index) => before + label(index) + value + after);
const object = (list, end) => `{${members(list, (index) => `"k${index}":`)}${end}}`;

function parseStrictly(text) {
  const errors = [];
  const value = parse(text, errors);
  expect(errors, text).toEqual([]);
  return value;
}

test("removing a member undoes adding it, wherever the comments are", () => {
  const property = fc.property(
    fc.array(member, { maxLength: 3 }),
    gap,
    fc.boolean(),
    (list, end, isArray) => {
      const inner = isArray ? `[${members(list, () => "")}${end}]` : object(list, end);
      const text = `{"top": ${inner}}`;
      const path = ["top", isArray ? list.length : "new"];
      const empties = {};
      const added = setValue(text, path, { b: [2] }, empties);
      expect(parseStrictly(added).top[path[1]]).toEqual({ b: [2] });
      expect(removeValue(added, path, empties)).toBe(text);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test("removing any member keeps the others, and every comment", () => {
  const property = fc.property(
    fc.array(member, { minLength: 1, maxLength: 3 }),
    gap,
    fc.nat(),
    (list, end, n) => {
      const text = object(list, end);
      const { [`k${n % list.length}`]: _, ...others } = parseStrictly(text);
      const rest = removeValue(text, [`k${n % list.length}`], {});
      expect(parseStrictly(rest)).toEqual(others);
      const comments = /\/\/ a|\/\*/g;
      expect(rest.match(comments)).toEqual(text.match(comments));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
