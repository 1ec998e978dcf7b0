const ALPHABET = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";

/** Each leading zero byte becomes a leading "1". */
export function base58btcEncode(bytes: Uint8Array): string {
  let text = "";
  for (let rest = bytes.reduce((high, byte) => (high << 8n) | BigInt(byte), 0n); rest > 0n; rest /= 58n)
    text = ALPHABET[Number(rest % 58n)] + text;
  for (let index = 0; bytes[index] === 0; index++) text = `1${text}`;
  return text;
}

const DIGITS = Int8Array.from({ length: 128 }, (_, code) => ALPHABET.indexOf(String.fromCharCode(code)));

/**
 * Every signed write decodes a DID, so this works in place and on integers.
 * @throws if `text` has a character outside the Bitcoin alphabet.
 */
export function base58btcDecode(text: string): Uint8Array {
  // The number grows from the end of the array. No text has more bytes than characters.
  const bytes = new Uint8Array(text.length);
  let start = bytes.length;
  let leadingZeros = 0;
  for (let index = 0; index < text.length; index++) {
    let carry = DIGITS[text.charCodeAt(index)] ?? -1;
    if (carry < 0) throw new Error(`invalid base58btc character at position ${index}`);
    if (carry === 0 && start === bytes.length) leadingZeros++;
    for (let place = bytes.length - 1; place >= start; place--) {
      carry += (bytes[place] as number) * 58;
      bytes[place] = carry & 0xff;
      carry >>= 8;
    }
    if (carry > 0) bytes[--start] = carry;
  }
  return bytes.slice(start - leadingZeros);
}
