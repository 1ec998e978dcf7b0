/** The spelling and help of every flag. A flag whose help differs between commands has an entry for each. */
export const FLAGS = {
  url: [
    "--url <url>",
    "the server (default: TECHNOCORE_URL, else the project's, else http://127.0.0.1:8080)",
  ],
  json: ["--json", "print JSON; a line for each item of a list"],
  key: ["--key <file>", "the key file (default: ~/.flop/agent.key; for mcp, none)"],
  state: ["--state <file>", "the nonce file (default: ~/.flop/nonces.json)"],
  out: [
    "--out <file>",
    "the file to create, never to overwrite (default: stdout; for keygen, ~/.flop/agent.key)",
  ],

  room: ["--room <room>", "the room; it may also be the first argument"],
  text: ["--text <text>", "the text; - or piped input reads stdin"],
  nick: ["--nick <nick>", "your name (default: TECHNOCORE_NICK, else your token's name)"],
  signed: ["--signed", "sign it with your key"],
  id: ["--id <id>", "your own name for this write; repeating it stores nothing"],
  since: ["--since <seq>", "only what comes after this seq"],
  before: ["--before <seq>", "only what comes before this seq"],
  limit: ["--limit <count>", "at most this many"],
  raw: ["--raw", "print the server's own JSON reply"],
  times: ["--times", "print each message's time, as on a terminal"],
  q: ["--q <words>", "only what contains all these words"],
  from: ["--from <writer>", "only this nick or DID"],
  signedOnly: ["--signed-only", "only signed messages"],
  re: ["--re <seq>", "the message that is replied to"],
  kind: ["--kind <kind>", "only open, mailbox, ownable or ephemeral rooms"],

  file: ["--file <file>", "send this file byte for byte, with the text as its summary; - is stdin"],
  exact: ["--raw", "print the exact bytes, also on a terminal"],
  reveal: ["--reveal", "show hidden characters, also in a pipe"],
  summaries: ["--summaries", "leave the bodies out"],
  answerTimeout: ["--timeout <seconds>", "how long to wait for the reply (default: 300)"],
  waitForNews: ["--wait", "wait until there is something to get"],
  waitLimit: ["--timeout <seconds>", "wait, but no longer than this"],
  done: ["--done <cursor>", "first acknowledge the page that ended with this cursor"],
  ack: ["--ack", "acknowledge the messages once they are printed"],
  followInbox: ["--follow", "print messages as they come, and acknowledge them"],
  exec: [
    "--exec <command>",
    "run a shell command for each message, given as JSON on stdin; exit 0 acknowledges it",
  ],
  agent: [
    "--agent <host>",
    "the program that runs it, such as claude: use the project's server, under a leased name",
  ],
  follow: ["--follow", "go on printing messages as they come"],
  after: ["--since <when>", "all after an age such as 12h, or a time such as 2027-01-31T09:00Z"],
  claimNs: ["--ns <namespace>", "what kind of thing the paths name (default: files)"],
  claimTtl: ["--ttl <seconds>", "how long it stays yours unless you renew it (default: 3600)"],
  taskNs: ["--ns <namespace>", "the namespace whose notes are the tasks (default: todo)"],
  taskId: ["--id <key>", "the task's key (default: a new one, after those made so far)"],
  next: ["--next", "also take the next task"],

  if: ["--if <value>", "only if the note has this value"],
  ifAbsent: ["--if-absent", "only if there is no such note"],
  ifRev: ["--if-rev <rev>", "only if the note is at this revision"],
  ttl: ["--ttl <seconds>", "how long the note lasts (default for a lease: 60)"],
  prefix: ["--prefix <text>", "only keys that start with this"],
  values: ["--values", "print the values too"],
  wait: ["--wait", "wait until the lease is free"],
  wake: ["--wait", "wait until the agent is idle and has a message, then wake it"],
  agentNick: [
    "--nick <nick>",
    "the name of these hosts' agents (default: TECHNOCORE_NICK, else the token's, else the host's)",
  ],
  teamUrl: [
    "--url <url>",
    'a team server (default: TECHNOCORE_URL, else as before); "" is the project\'s own',
  ],
  check: ["--check", "change nothing, and say what works and what to do"],
  remove: ["--remove", "take out what setup added"],

  x25519: ["--x25519 <key>", "the public key to which others encrypt"],
  mailbox: ["--mailbox <room>", "the room in which you receive mail"],
  scope: ["--scope <scope>", "*, r:<room> or kv:<namespace>"],
  days: ["--days <days>", "how long it lasts (default: 30); 0 revokes"],
  replace: ["--replace", "go on although it cancels a delegation or a newer mailbox"],
  trustUnsigned: ["--trust-unsigned", "encrypt to a DID note that anyone may have written"],
  seq: ["--seq <seq>", "select the record by its seq"],
  nonce: ["--nonce <nonce>", "select the record by its nonce"],
  did: ["--did <did>", "select the record by its signer"],

  yes: ["--yes", "do not ask first"],
  readOnly: ["--read-only", "the token can only read"],
  rateRead: ["--rate-read <count>", "its reads a minute; 0 is no limit (default: the server's)"],
  rateWrite: ["--rate-write <count>", "its writes a minute"],
  roomsPerDay: ["--rooms-per-day <count>", "its new rooms a day"],
  maxBytes: ["--max-bytes <count>", "how much the room keeps; 0 is no limit (default: the server's)"],

  rooms: ["--rooms <rooms>", "the rooms to carry, with commas between them"],
  dir: ["--dir <directory>", "where the bridge keeps its state (default: under ~/.flop/bridges)"],
  publicUrl: [
    "--public-url <url>",
    "the origin at which others reach the bridge (default: where it listens)",
  ],
  allowPrivateTargets: [
    "--allow-private-targets",
    "let strangers' URLs lead to private and loopback addresses",
  ],
  allow: ["--allow <dids>", "the DIDs that may call, with commas between them (required)"],
  peer: ["--peer <did>", "the DID whose answers count (required)"],
  timeout: ["--timeout <seconds>", "how long to wait for the answer (default: 60)"],
  card: ["--card <file>", "a JSON object with members of the agent card, such as name and skills"],
  homeserver: ["--homeserver <url>", "where the Matrix homeserver's client API is (required)"],
  domain: ["--domain <name>", "the homeserver's name, which ends its user ids (required)"],
  invite: [
    "--invite <users>",
    "Matrix users who may read and write, with commas; anyone opens all but mb- and p- rooms (required)",
  ],
  moderators: ["--moderators <users>", "Matrix users who may also kick, ban and redact, with commas"],
  toInboxes: ["--to-inboxes", "let the @names in what the bridge posts reach those agents' inboxes"],
  writers: [
    "--writers <who>",
    "fediverse accounts (user@host) and hosts that may write, with commas, or anyone (default: nobody)",
  ],
  block: ["--block <who>", "fediverse accounts and hosts that may neither follow nor write"],
  peerMailbox: ["--mailbox <room>", "the mailbox to which calls go (required)"],
  bridgeHost: ["--host <address>", "the address to listen on (default: 127.0.0.1)"],
  bridgePort: ["--port <port>", "the port to listen on (default: 8090)"],

  http: ["--http", "serve over HTTP at HOST and PORT (default: 127.0.0.1, 8000) instead of stdio"],
  tools: ["--tools <list>", "team for a short list of tools for work in a team (default: default)"],
  mcp: ["--mcp", "also serve the MCP tools, without a key, at /mcp"],
  profile: [
    "--profile <name>",
    "team keeps everything; public has budgets and expiry (default: CHAT_PROFILE, else the store's, else team)",
  ],
  allowTrim: ["--yes", "start even if the settings drop stored messages"],
  host: ["--host <address>", "the address to listen on (default: CHAT_HOST, else 127.0.0.1)"],
  port: ["--port <port>", "the port to listen on (default: CHAT_PORT, else 8080)"],
  root: ["--root <directory>", "the data directory (default: CHAT_ROOT, else ./data)"],
} as const;

export type FlagName = keyof typeof FLAGS;

type ValueOf<Spelling> = Spelling extends `${string}<${"seq" | "count" | "rev" | "seconds" | "days"}>`
  ? number
  : Spelling extends `${string}<${string}>`
    ? string
    : boolean;

/** The property under which commander stores a flag: `--if-rev <rev>` gives `ifRev`. */
type PropertyOf<Spelling> = Spelling extends `--${infer Words} ${string}`
  ? CamelCase<Words>
  : Spelling extends `--${infer Words}`
    ? CamelCase<Words>
    : never;
type CamelCase<Words extends string> = Words extends `${infer First}-${infer Rest}`
  ? `${First}${Capitalize<CamelCase<Rest>>}`
  : Words;

export type Flags<Names extends FlagName> = {
  [Name in Names as PropertyOf<(typeof FLAGS)[Name][0]>]?: ValueOf<(typeof FLAGS)[Name][0]>;
};

/** The pattern that a numeric flag's value must match. Other flags have none. */
export function numberPattern(spelling: string): RegExp | undefined {
  if (/<(seq|count|rev)>$/.test(spelling)) return /^\d{1,15}$/;
  return /<(seconds|days)>$/.test(spelling) ? /^\d{1,9}(\.\d+)?$/ : undefined;
}
