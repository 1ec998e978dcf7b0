// OpenSSL and browsers accept some signatures that libsodium refuses. With a small-order key, anyone can
// make one for any text. The protocol follows libsodium, so every verifier refuses those points first.

const FIELD_PRIME = 2n ** 255n - 19n;
const ORDER_8_Y = 0x05fc536d880238b13933c6d305acdfd5f098eff289f4c345b027b2c28f95e826n;
const SMALL_ORDER_Y = [0n, 1n, ORDER_8_Y, FIELD_PRIME - ORDER_8_Y, FIELD_PRIME - 1n];

/** The second-highest byte of each weak y. Every y from the prime upwards has the same one as `FIELD_PRIME - 1`. */
const TELLTALE_BYTES = new Set(SMALL_ORDER_Y.map((y) => Number((y >> 240n) & 0xffn)));

/**
 * Whether the first 32 bytes spell a point of small order, or spell any point non-canonically.
 * Pass a public key, or a signature, which starts with a point.
 */
export function isWeakPoint(encoded: Uint8Array): boolean {
  // This cheap test passes 63 of 64 valid points, so most writes need no BigInt arithmetic.
  if (!TELLTALE_BYTES.has(encoded[30] ?? 0)) return false;
  const number = encoded.subarray(0, 32).reduceRight((high, byte) => (high << 8n) | BigInt(byte), 0n);
  const y = BigInt.asUintN(255, number);
  return y >= FIELD_PRIME || SMALL_ORDER_Y.includes(y);
}
