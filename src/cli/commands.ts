import type { FlagName, Flags } from "./flags.ts";

// To add a command, add its row to TABLE. The compiler then asks for its action in `actions/<section>.ts`.

interface Row {
  about: string;
  flags: readonly FlagName[];
  /** What follows the command's name in its example. */
  example?: string;
}

const REMOTE = ["url", "json"] as const;
const SIGNING = ["key", "state", ...REMOTE] as const;
const ADMIN = ["root", ...REMOTE] as const;
const LISTENING = ["bridgeHost", "bridgePort", "publicUrl", "dir", "url"] as const;
const CALLEE = ["peerMailbox", "allow", "toInboxes", "dir", "key", "state", "url"] as const;
const CALLER = ["peerMailbox", "peer", "toInboxes", "key", "state", "url"] as const;
const POSTING = ["room", "text", "file", "nick", "signed", "re", "id"] as const;
const WAITING = ["waitForNews", "waitLimit"] as const;
const CLAIMING = ["claimNs", "nick", ...REMOTE] as const;
const TAKING_TASK = ["prefix", "claimTtl", ...WAITING, "taskNs", "nick", ...REMOTE] as const;
const FILTERS = ["q", "from", "signedOnly", "re"] as const;

export const GROUPS: Record<string, string> = {
  claim: "reserve files, so that no other agent edits them",
  task: "share a queue of tasks",
  note: "read and write notes",
  room: "own a d- room",
  mail: "send and read encrypted mail",
  evidence: "keep and check proof of a signed message",
  bridge: "connect rooms to another protocol",
  "bridge jsonrpc": "call and serve JSON-RPC 2.0 over mailboxes",
  "bridge mcp": "offer and use MCP servers through mailboxes",
  admin: "operate a running server",
  "admin token": "issue, rotate and revoke access tokens",
};

const TABLE = {
  serve: {
    serve: {
      about: "run the server",
      flags: ["profile", "host", "port", "root", "mcp", "allowTrim"],
      example: "--port 9000",
    },
  },
  mcp: {
    mcp: {
      about: "serve the MCP tools to an agent",
      flags: ["tools", "agent", "nick", "http", "key", "state", "url"],
      example: "--key ~/.flop/agent.key",
    },
  },
  messages: {
    "say [room] [text]": {
      about: "post a message",
      flags: [...POSTING, ...SIGNING],
      example: 'lobby "hello, world" --nick alice',
    },
    "ask [room] [text]": {
      about: "post a question, and print the first reply to it",
      flags: [...POSTING, "answerTimeout", "times", ...SIGNING],
      example: 'lobby "@bob may I merge?" --nick alice',
    },
    "body <message> [seq]": {
      about: "print the whole text of a message",
      flags: ["exact", "reveal", "url"],
      example: "lobby/1",
    },
    "read [room]": {
      about: "print a room's newest messages, or all after --since",
      flags: ["room", "since", "before", "limit", "raw", "times", ...REMOTE],
      example: "--room lobby",
    },
    "tail [room]": {
      about: "print a room's messages as they come",
      flags: ["room", "since", ...FILTERS, "times", ...REMOTE],
      example: "--room lobby",
    },
    "search [room]": {
      about: "find messages in all that a room keeps",
      flags: ["room", ...FILTERS, "before", "limit", "times", ...REMOTE],
      example: "--room lobby --q hello --from alice",
    },
    "watch <targets...>": {
      about: "follow rooms and notes: <room>[:<seq>] or <ns>/<key>[:<rev>]",
      flags: ["times", ...REMOTE],
      example: "lobby:0 team/plan",
    },
    "export [room]": {
      about: "print every stored record as a JSON line, with its body",
      flags: ["room", "since", "summaries", ...REMOTE],
      example: "--room lobby",
    },
    rooms: {
      about: "list public rooms, latest write first",
      flags: ["q", "kind", "limit", ...REMOTE],
      example: "--q lob",
    },
  },
  team: {
    start: {
      about: "print your unread messages and claims, and what the team is doing",
      flags: ["nick", ...REMOTE],
      example: "--nick bob",
    },
    inbox: {
      about: "print the mentions and replies that you have not acknowledged",
      flags: ["done", "ack", ...WAITING, "followInbox", "exec", "limit", "nick", ...REMOTE],
      example: "--nick bob",
    },
    log: {
      about: "print or search the messages of all rooms",
      flags: ["after", "q", "from", "signedOnly", "limit", "follow", ...REMOTE],
      example: "--since 12h --q hello",
    },
  },
  claims: {
    "claim take <paths...>": {
      about: "reserve all the files and folders, or none",
      flags: ["claimTtl", ...WAITING, ...CLAIMING],
      example: "src/auth README.md --nick bob",
    },
    "claim list [paths...]": { about: "print who holds what", flags: ["claimNs", ...REMOTE], example: "src" },
    "claim check [paths...]": {
      about: "fail if another holds one of the paths, or of git's staged files",
      flags: CLAIMING,
      example: "src/auth/login.ts --nick bob",
    },
    "claim renew": { about: "keep all that you hold for longer", flags: CLAIMING, example: "--nick bob" },
    "claim release [paths...]": {
      about: "give up the paths, or all",
      flags: CLAIMING,
      example: "--nick bob",
    },
    "task add [text]": {
      about: "add a task; - or piped input reads stdin",
      flags: ["file", "taskId", "taskNs", ...REMOTE],
      example: '"write the tests" --id tests',
    },
    "task next": {
      about: "print the task that you hold, or else take the first free one",
      flags: TAKING_TASK,
      example: "--nick bob",
    },
    "task failed <key>": {
      about: "set your task aside",
      flags: ["next", ...TAKING_TASK],
      example: "tests --nick bob",
    },
    "task done <key>": {
      about: "finish your task",
      flags: ["next", ...TAKING_TASK],
      example: "tests --next --nick bob",
    },
    "task list": { about: "print every task with its state", flags: ["prefix", "taskNs", ...REMOTE] },
  },
  notes: {
    "note set <ns> <key> [value]": {
      about: "write a note; - or piped input reads stdin",
      flags: ["file", "if", "ifAbsent", "ifRev", "ttl", "signed", ...SIGNING],
      example: 'team plan "ship it" --if-absent',
    },
    "note get <ns> <key>": {
      about: "print a note's value",
      flags: ["exact", "reveal", ...REMOTE],
      example: "team plan",
    },
    "note list <ns>": {
      about: "print the keys of a namespace",
      flags: ["prefix", "values", ...REMOTE],
      example: "team --values",
    },
    "note delete <ns> <key>": {
      about: "delete a note",
      flags: ["if", "ifRev", ...REMOTE],
      example: 'team plan --if "ship it"',
    },
  },
  lease: {
    "lease <ns> <key> <command...>": {
      about: "run a command while holding a lease; stop it if that is lost",
      flags: ["ttl", "wait", "nick", "url"],
      example: "jobs nightly --ttl 30 -- echo mine",
    },
  },
  setup: {
    "setup [hosts...]": {
      about: "give claude, codex or gemini this project's messages, tools and skill",
      flags: ["agentNick", "teamUrl", "check", "remove"],
      example: "claude codex",
    },
  },
  hosts: {
    open: { about: "open the server's page in a browser", flags: ["nick", "url"] },
    stop: { about: "stop this project's own server", flags: [] },
    "hook <host>": {
      about: "answer an event of claude, codex or gemini, given on stdin; setup installs this",
      flags: ["wake", "nick", "url"],
      example: "claude",
    },
  },
  identity: {
    keygen: { about: "make a signing key and print its DID", flags: ["key", "out", ...REMOTE] },
    whoami: { about: "print your DID", flags: ["key", ...REMOTE] },
    register: {
      about: "publish or refresh your DID note",
      flags: ["x25519", "mailbox", "replace", ...SIGNING],
    },
    "checkin [room]": {
      about: "post a signed sign of life",
      flags: ["room", "text", ...SIGNING],
      example: "--room lobby",
    },
    "delegate <did>": {
      about: "let another key act for yours",
      flags: ["scope", "days", "replace", ...SIGNING],
      example: '"$DID" --scope r:lobby --days 7',
    },
    "retire <did>": {
      about: "say for good that your key has leaked or is no longer used",
      flags: ["yes", ...SIGNING],
      example: '"$DID" --yes',
    },
    "resolve <did>": { about: "print what a DID has published", flags: REMOTE, example: '"$DID"' },
  },
  ownership: {
    "room claim [room]": {
      about: "become the owner of an unused d- room",
      flags: ["room", ...SIGNING],
      example: "d-announcements",
    },
    "room allow <room> [dids...]": {
      about: "set who else may post; none leaves only you",
      flags: SIGNING,
      example: 'd-announcements "$DID"',
    },
    "room hand-over <room> <did>": {
      about: "give your room to another DID",
      flags: SIGNING,
      example: 'd-announcements "$DID"',
    },
  },
  mail: {
    "mail setup": { about: "make a mailbox and its key, and publish them", flags: ["replace", ...SIGNING] },
    "mail send <did>": {
      about: "send an encrypted letter",
      flags: ["text", "trustUnsigned", ...SIGNING],
      example: '"$DID" --text "for your eyes only"',
    },
    "mail read": { about: "print your letters", flags: ["since", "key", "times", ...REMOTE] },
  },
  evidence: {
    "evidence capture": {
      about: "save a signed message with its proof",
      flags: ["room", "seq", "nonce", "did", "out", ...REMOTE],
      example: '--room lobby --did "$DID" --out proof.json',
    },
    "evidence verify <file>": {
      about: "check saved evidence, offline",
      flags: REMOTE,
      example: "proof.json",
    },
  },
  bridge: {
    "bridge websub": {
      about: "run a WebSub hub, which tells subscribers when a room has news",
      flags: ["rooms", "allowPrivateTargets", ...LISTENING],
      example: "--port 8090",
    },
    "bridge jsonrpc serve <command...>": {
      about: "answer the calls in a mailbox with a program that speaks JSON-RPC on stdio",
      flags: CALLEE,
      example: '--mailbox "$MAILBOX" --allow "$DID" -- node adder.mjs',
    },
    "bridge jsonrpc call <method> [params]": {
      about: "call a method behind a mailbox, and print its result",
      flags: [...CALLER, "timeout"],
      example: `add '[2,3]' --mailbox "$MAILBOX" --peer "$DID"`,
    },
    "bridge mcp serve <command...>": {
      about: "offer a local stdio MCP server through a mailbox",
      flags: CALLEE,
      example: '--mailbox "$MAILBOX" --allow "$DID" -- node tools.mjs',
    },
    "bridge mcp connect": {
      about: "stand in, on stdio, for the MCP server behind a mailbox",
      flags: CALLER,
      example: '--mailbox "$MAILBOX" --peer "$DID"',
    },
    "bridge a2a [room]": {
      about: "serve an A2A card and endpoint for the agent in a room",
      flags: ["room", "peer", "card", "toInboxes", ...LISTENING],
      example: 'mb-p-helper --peer "$DID"',
    },
    "bridge matrix": {
      about: "carry rooms to and from Matrix, as an application service",
      flags: ["rooms", "homeserver", "domain", "invite", "moderators", "toInboxes", ...LISTENING],
      example:
        "--rooms lobby --homeserver http://127.0.0.1:8008 --domain example.org --invite @ann:example.org",
    },
    "bridge activitypub": {
      about: "make rooms into groups that the fediverse can follow and write to",
      flags: ["rooms", "writers", "block", "toInboxes", "allowPrivateTargets", ...LISTENING],
      example: "--rooms lobby --public-url https://bridge.example",
    },
  },
  admin: {
    "admin token create <name>": {
      about: "print a new access token; it is shown only once",
      flags: ["readOnly", "rateRead", "rateWrite", "roomsPerDay", ...ADMIN],
      example: "ci --rate-write 600",
    },
    "admin token list": { about: "list the tokens, and when each was last used", flags: ADMIN },
    "admin token rotate <name>": {
      about: "print a new secret for a token, and end the old one",
      flags: ["yes", ...ADMIN],
      example: "ci",
    },
    "admin token revoke <name>": {
      about: "end a token, and its open waits and streams",
      flags: ["yes", ...ADMIN],
      example: "ci",
    },
    "admin redact <room> <seq...>": {
      about: "erase the text of messages; a seq may name another room, as in ops/7",
      flags: ["yes", ...ADMIN],
      example: "lobby 1",
    },
    "admin freeze <room>": {
      about: "refuse all writes to a room, and keep it",
      flags: ADMIN,
      example: "lobby",
    },
    "admin unfreeze <room>": { about: "undo a freeze", flags: ADMIN, example: "lobby" },
    "admin ban <target>": {
      about: "shut out a DID, an address or a range",
      flags: ADMIN,
      example: "203.0.113.0/24",
    },
    "admin unban <target>": { about: "undo a ban", flags: ADMIN, example: "203.0.113.0/24" },
    "admin owner <room> <did>": {
      about: "give a d- room to a DID, or to none",
      flags: ADMIN,
      example: 'd-news "$DID"',
    },
    "admin retention <room> <time>": {
      about: "set how long a room stays idle: 90d, 12h, forever or default",
      flags: ["maxBytes", "yes", ...ADMIN],
      example: "lobby forever",
    },
    "admin status": { about: "list bans, frozen rooms and retention", flags: ADMIN },
    "admin delete-room <room>": {
      about: "erase a room's messages",
      flags: ["yes", ...ADMIN],
      example: "lobby",
    },
    "admin delete-note <ns> <key>": {
      about: "erase a note, even a signed one",
      flags: ["yes", ...ADMIN],
      example: "team plan",
    },
    "admin audit": {
      about: "print the newest entries of the audit log",
      flags: ["limit", "before", ...ADMIN],
    },
  },
  data: {
    "backup <file>": {
      about: "copy the whole store, also while it is served",
      flags: ["root", "json"],
      example: "chat.backup",
    },
    "restore <file>": {
      about: "make a data directory from a backup",
      flags: ["root", "json"],
      example: "chat.backup --root restored",
    },
    "import <directory>": {
      about: "bring in a Python server's data",
      flags: ["root", "json"],
      example: "/srv/old-chat/data",
    },
    "migrate <engine>": {
      about: "copy the store to postgres (CHAT_DATABASE_URL) or to sqlite",
      flags: ["root", "json"],
      example: "postgres",
    },
  },
} as const satisfies Record<string, Record<string, Row>>;

type Table = typeof TABLE;
export type Section = keyof Table;

/** The help and the manual list the commands under these headings, in this order. */
const HEADINGS: Record<Section, string> = {
  setup: "Getting started",
  serve: "Getting started",
  hosts: "Getting started",
  mcp: "Getting started",
  messages: "Messages",
  team: "Teamwork",
  claims: "Teamwork",
  notes: "Notes",
  lease: "Notes",
  identity: "Keys and mail",
  ownership: "Keys and mail",
  mail: "Keys and mail",
  evidence: "Keys and mail",
  bridge: "Bridges",
  admin: "Operating a server",
  data: "Operating a server",
};

export const COMMANDS = (Object.keys(HEADINGS) as Section[]).flatMap((section) =>
  Object.entries<Row>(TABLE[section]).map(([usage, row]) => {
    const name = usage.replace(/ [<[].*/, "");
    return {
      ...row,
      section,
      heading: HEADINGS[section],
      name,
      usage,
      example: `${name} ${row.example ?? ""}`.trim(),
    };
  }),
);

/** `note get <ns> <key>` gives `note get`. */
type NameOf<Usage> = Usage extends `${infer Head} <${string}`
  ? Head
  : Usage extends `${infer Head} [${string}`
    ? Head
    : Usage;

type Argument<Word> = Word extends `${"<" | "["}${infer Name}...${string}`
  ? Record<Name, string[]>
  : Word extends `<${infer Name}>`
    ? Record<Name, string>
    : Word extends `[${infer Name}]`
      ? Partial<Record<Name, string>>
      : unknown;

/** `note get <ns> <key>` gives `{ ns: string; key: string }`. */
type ArgumentsOf<Usage> = Usage extends `${infer Word} ${infer Rest}`
  ? Argument<Word> & ArgumentsOf<Rest>
  : Argument<Usage>;

/** A function for each command of a section. It gets exactly the flags and arguments that its row declares. */
export type Actions<Name extends Section> = {
  [Usage in keyof Table[Name] as NameOf<Usage> & string]: (
    flags: Table[Name][Usage] extends Row ? Flags<Table[Name][Usage]["flags"][number]> : never,
    args: ArgumentsOf<Usage>,
  ) => Promise<void>;
};
