import type { Transform } from "node:stream";
import { promisify } from "node:util";
import * as zlib from "node:zlib";
import { LRUCache } from "lru-cache";
import Negotiator from "negotiator";
import { type Body, type Encoding, unpooled } from "./reply.ts";

export const MIN_COMPRESSED_BYTES = 500;
/** Below this, compressing on the spot is quicker than the trip to the thread pool. */
const MAX_INLINE_BYTES = 32 * 1024;

// Most bodies are compressed for a single caller, so speed matters more than size.
const GZIP = { level: zlib.constants.Z_BEST_SPEED };
const BROTLI = {
  params: { [zlib.constants.BROTLI_PARAM_QUALITY]: 1, [zlib.constants.BROTLI_PARAM_LGWIN]: 18 },
};
const CODECS = {
  gzip: { options: GZIP, now: zlib.gzipSync, later: promisify(zlib.gzip), stream: zlib.createGzip },
  br: {
    options: BROTLI,
    now: zlib.brotliCompressSync,
    later: promisify(zlib.brotliCompress),
    stream: zlib.createBrotliCompress,
  },
};

/** Callers send only a few different headers, and parsing one costs as much as a cached read. */
const negotiated = new LRUCache<string, string>({
  max: 100,
  memoMethod: (header) =>
    new Negotiator({ headers: { "accept-encoding": header } }).encoding(["br", "gzip", "identity"]) ??
    "identity",
});

export function chooseEncoding(acceptEncoding: string | undefined): Encoding | undefined {
  const choice = acceptEncoding && negotiated.memo(acceptEncoding);
  return choice === "br" || choice === "gzip" ? choice : undefined;
}

/** Compresses a body once, however many replies share it. */
export function compress(body: Body, encoding: Encoding): Buffer | Promise<Buffer> {
  body.compressed ??= {};
  body.compressed[encoding] ??= compressAnew(body, encoding);
  return body.compressed[encoding];
}

function compressAnew({ bytes, onCompressed }: Body, encoding: Encoding): Buffer | Promise<Buffer> {
  const { options, now, later } = CODECS[encoding];
  const plain = typeof bytes === "string" ? Buffer.from(bytes, "latin1") : bytes;
  const keep = (compressed: Buffer): Buffer => {
    onCompressed?.(compressed.length);
    return onCompressed ? unpooled(compressed) : compressed;
  };
  return plain.length <= MAX_INLINE_BYTES ? keep(now(plain, options)) : later(plain, options).then(keep);
}

export function compressingStream(encoding: Encoding): Transform {
  return CODECS[encoding].stream(CODECS[encoding].options);
}
