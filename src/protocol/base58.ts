const ALPHABET = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";

/** Rewrites big-endian digits in another base, keeping one zero for each leading zero. */
function convertBase(digits: Iterable<number>, fromBase: number, toBase: number): number[] {
  const lowFirst: number[] = [];
  let leadingZeros = 0;
  for (let carry of digits) {
    if (carry === 0 && lowFirst.length === 0) leadingZeros++;
    for (let place = 0; place < lowFirst.length || carry > 0; place++) {
      carry += (lowFirst[place] ?? 0) * fromBase;
      lowFirst[place] = carry % toBase;
      carry = Math.trunc(carry / toBase);
    }
  }
  return new Array<number>(leadingZeros).fill(0).concat(lowFirst.reverse());
}

export function base58btcEncode(bytes: Uint8Array): string {
  return convertBase(bytes, 256, 58)
    .map((digit) => ALPHABET[digit])
    .join("");
}

/** @throws if `text` has a character outside the Bitcoin alphabet. */
export function base58btcDecode(text: string): Uint8Array {
  const digits = Array.from(text, (character) => ALPHABET.indexOf(character));
  if (digits.includes(-1)) {
    throw new Error(`invalid base58btc character at position ${digits.indexOf(-1)}`);
  }
  return Uint8Array.from(convertBase(digits, 58, 256));
}
