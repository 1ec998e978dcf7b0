import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Verifier } from "../../src/ed25519/verify.ts";
import { base58btcDecode, base58btcEncode } from "../../src/protocol/base58.ts";
import {
  DID_PATTERN,
  didFromRawPublicKey,
  isDid,
  rawPublicKeyFromDid,
  shortDid,
} from "../../src/protocol/did.ts";
import { hasClass, isEphemeral, isMailbox, isOwnable, isPrivate } from "../../src/protocol/names.ts";
import { decodeRecord, encodeRecord } from "../../src/protocol/record.ts";
import { messagePayload, nonceExceeds } from "../../src/protocol/signing.ts";
import { countCharacters, foldCase, quote, shorten, sweepSingleLine } from "../../src/protocol/text.ts";
import dids from "../vectors/did.json";
import signatures from "../vectors/signatures.json";
import refused from "../vectors/signatures-refused.json";

const seeded = { seed: 20270102, numRuns: 500 };
const anyText = fc.string({
  unit: fc.oneof(fc.constantFrom('"', "\\", ",", "}"), fc.string({ unit: "binary", maxLength: 1 })),
});

describe("DIDs", () => {
  test.each(dids.identities)("$name has its published DID", ({ publicKeyHex, did, abbreviated }) => {
    expect(didFromRawPublicKey(Buffer.from(publicKeyHex, "hex"))).toBe(did);
    expect(Buffer.from(rawPublicKeyFromDid(did)).toString("hex")).toBe(publicKeyHex);
    expect(shortDid(did)).toBe(abbreviated);
  });

  test.each(dids.invalidDids)("one with $why is refused", ({ did }) => {
    expect(() => rawPublicKeyFromDid(did)).toThrow("not an Ed25519 did:key");
  });

  test.each(dids.base58)("base58 of '$hex'", ({ hex, base58 }) => {
    expect(base58btcEncode(Buffer.from(hex, "hex"))).toBe(base58);
    expect(Buffer.from(base58btcDecode(base58)).toString("hex")).toBe(hex);
  });

  test("checking by range agrees with decoding", () => {
    const decodesToKey = (did) =>
      Buffer.from(base58btcDecode(did.slice(9)))
        .toString("hex")
        .match(/^ed01.{64}$/) !== null;
    fc.assert(
      fc.property(fc.stringMatching(DID_PATTERN), (did) => isDid(did) === decodesToKey(did)),
      seeded,
    );
  });
});

describe("signatures", () => {
  const verdict = ({ did, room, nonce, text, swept = text, sig }) =>
    new Verifier(did).verify(messagePayload(room, nonce, swept), sig);

  test.each([...signatures.messages, ...refused.accepted])("$name verifies", (row) => {
    expect(verdict(row)).toBe(true);
  });

  test.each([...refused.refused, ...refused.encoding])("$name does not", (row) => {
    expect(verdict(row)).toBe(false);
  });

  test("nonces compare as numbers", () => {
    const nonce = fc.bigInt(0n, 10n ** 19n - 1n);
    fc.assert(
      fc.property(nonce, nonce, (a, b) => nonceExceeds(String(a), String(b)) === a > b),
      seeded,
    );
  });
});

describe("records", () => {
  test("any swept text survives the codec, and the line is plain JSON", () => {
    const proof = fc.option(fc.constantFrom(...signatures.messages), { nil: undefined });
    fc.assert(
      fc.property(anyText, proof, (raw, signed) => {
        const text = sweepSingleLine(raw);
        const record = {
          seq: 7,
          ts: "2030-01-01T00:00:00.000000Z",
          from: "a",
          text,
          nonce: signed?.nonce,
          sig: signed?.sig,
        };
        expect(decodeRecord(encodeRecord(record))).toEqual(record);
        expect(JSON.parse(encodeRecord(record)).text).toBe(text);
      }),
      seeded,
    );
  });

  test.each(signatures.evidence)("the export line of $name is written byte for byte", ({ exportLine }) => {
    expect(encodeRecord(decodeRecord(exportLine))).toBe(exportLine);
  });
});

describe("text", () => {
  test("characters are code points", () => {
    fc.assert(
      fc.property(anyText, (text) => countCharacters(text) === [...text].length),
      seeded,
    );
    expect(shorten("😀😀😀", 2)).toBe("😀😀…");
    expect(shorten("😀😀", 2)).toBe("😀😀");
  });

  test.each([
    ["Straße", "STRASSE"],
    ["ẞ", "ss"],
    ["ΟΔΟΣ", "οδος"],
    ["ﬁ", "FI"],
    ["ПРИВЕТ", "привет"],
  ])("%s and %s fold together", (a, b) => {
    expect(foldCase(a)).toBe(foldCase(b));
  });

  test("every code point folds together with its lower case", () => {
    const every = Array.from({ length: 0x20000 }, (_, code) => String.fromCodePoint(code));
    expect(every.filter((character) => foldCase(character) !== foldCase(character.toLowerCase()))).toEqual(
      [],
    );
  });

  test("dotless ı stays apart from i", () => {
    expect(foldCase("ı")).not.toBe(foldCase("i"));
  });

  test("echoed input is one short, inert line", () => {
    expect(quote("a'\n\u001b[2J")).toBe("'a\\'\\u{a}\\u{1b}[2J'");
    expect(quote("x".repeat(1000))).toHaveLength(67);
  });
});

test.each([
  ["mb-p-x", "p mb"],
  ["p-", "p"],
  ["e-commerce", "e"],
  ["d-e-mb-p-x", "p mb d e"],
  ["p-d", "p"],
  ["d", ""],
  ["x-p-y", ""],
  ["p--d-x", "p"],
])("the classes of %s are '%s'", (name, classes) => {
  const tests = Object.entries({ p: isPrivate, mb: isMailbox, d: isOwnable, e: isEphemeral });
  expect(tests.flatMap(([marker, has]) => (has(name) ? [marker] : [])).join(" ")).toBe(classes);
  expect(hasClass(name)).toBe(classes !== "");
});
