// The fixed limits that keep a server responsive under overload. Those that an operator can change are settings.

const KIB = 1024;
const MIB = 1024 * KIB;

// One request.

/** Enough for a full note of four-byte characters, each as twelve bytes of escapes. */
export const MAX_URL_BYTES = 128 * KIB;
/** Parsing takes time for each pair, and a URL has room for 65,000. */
export const MAX_QUERY_PAIRS = 256;
export const HEADER_LIMITS = { fields: 48, bytes: 8 * KIB };
export const HEAD_TIMEOUT_MS = 10_000;
export const MAX_BODY_BYTES = 256 * KIB;
export const BODY_SECONDS = 10;
/** How long a caller may go on sending a request that has been refused. */
export const LINGER_MS = 2000;
/** Node checks an unread reply this often, and drops it if the reader has taken nothing since the last check. */
export const STALLED_READER_MS = 30_000;

// Connections.

export const SPARE_CONNECTIONS = 10_000;
/** File descriptors that are kept for the database, its backups and Node itself. */
export const RESERVED_FILES = 128;
export const MAX_PIPELINED = 32;

// Memory, for all callers together.

export const MAX_HELD_REQUEST_BYTES = 64 * MIB;
export const MAX_ARRIVING_BODY_BYTES = 32 * MIB;
export const MAX_UNREAD_REPLY_BYTES = 64 * MIB;
/** Past this many bytes waiting for the thread pool, replies go out uncompressed. */
export const MAX_COMPRESSING_BYTES = 16 * MIB;

// Long tasks that may run at once.

/** Exports and key lists that are longer than one slice. */
export const DOWNLOADS = { total: 128, perClient: 64 };
/** A search that goes past its first slice takes one slot, and more as its results grow. */
export const SEARCHES = { total: 256, perClient: 64 };
/**
 * How many signatures the main thread checks in one turn, how many may wait for another thread, and how many cross
 * together. Two threads check faster than the main thread can serve the writes.
 */
export const SIGNATURE_CHECKS = { onMainThread: 4, queued: 4096, perBatch: 32, threads: 2 };

// The event loop.

/** Once a turn has taken this long, further requests are queued. */
export const LONGEST_TURN_MS = 20;
/** One turn starts queued requests until it reaches either of these. */
export const QUEUED_PER_TURN = { requests: 16, ms: 1 };
/** While new connections are arriving, queued requests pause this long between turns to let them in. */
export const ACCEPTING_MS = 10;
/** Requests are refused once the queue is both this long and this late. Either alone is only a burst or a pause. */
export const OVERLOAD = { queued: 256, lateMs: 1000 };
/** How many replies are sent together, and how long each may be. A longer one gains nothing by it. */
export const GROUPED_REPLIES = { count: 64, bytes: 32 * KIB };
export const WAKES_PER_TURN = 64;
