declare const utf8Brand: unique symbol;

/**
 * UTF-8 bytes, held one to a character in a string. A reply is mostly stored lines put together.
 * In this form they join at the speed of a copy, `length` is the size on the wire, and nothing is
 * decoded on the way out of the database only to be encoded again on the way into the socket.
 * All ASCII text is already in this form.
 */
export type Utf8 = string & { readonly [utf8Brand]: true };

export function toUtf8(text: string): Utf8 {
  return (Buffer.byteLength(text) === text.length ? text : Buffer.from(text).toString("latin1")) as Utf8;
}

/** A blob from a database, which gives null for none. */
export function blobToUtf8(blob: Uint8Array | null | undefined): Utf8 {
  return (blob ? Buffer.from(blob.buffer, blob.byteOffset, blob.length).toString("latin1") : "") as Utf8;
}

export function fromUtf8(bytes: Utf8): string {
  return Buffer.from(bytes, "latin1").toString();
}

/** A copy that shares no memory. A slice of a URL or header, kept as a key, would keep all of it alive. */
export function detach(slice: string): string {
  return Buffer.from(slice).toString();
}
