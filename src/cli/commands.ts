import type { ACTIONS } from "./actions/index.ts";
import type { FlagName, Input } from "./flags.ts";

export interface CommandSpec {
  /** Its words and arguments, such as `note get <ns> <key>`. */
  usage: string;
  about: string;
  flags: readonly FlagName[];
  /** What follows `technocore` in its example. */
  example: string;
  run(input: Input): Promise<void>;
}

type Modules = { [Name in keyof typeof ACTIONS]: Awaited<ReturnType<(typeof ACTIONS)[Name]>> };
type Action = (input: Input) => Promise<void>;

function action<Name extends keyof Modules>(module: Name, name: keyof Modules[Name] & string): Action {
  return async (input) => {
    const actions = (await (await import("./actions/index.ts")).ACTIONS[module]()) as Modules[Name];
    return (actions[name] as Action)(input);
  };
}

const REMOTE = ["url", "json"] as const;
const SIGNING = ["key", "state", ...REMOTE] as const;
const ADMIN = ["root", ...REMOTE] as const;
const LISTENING = ["bridgeHost", "bridgePort", "publicUrl", "dir", "url"] as const;
const CALLEE = ["peerMailbox", "allow", "dir", "key", "state", "url"] as const;
const CALLER = ["peerMailbox", "peer", "key", "state", "url"] as const;
const FILTERS = ["q", "from", "signedOnly", "re"] as const;

export const GROUPS: Record<string, string> = {
  note: "read and write notes",
  room: "own a d- room",
  mail: "send and read encrypted mail",
  evidence: "keep and check proof of a signed message",
  bridge: "connect rooms to another protocol",
  "bridge jsonrpc": "call and serve JSON-RPC 2.0 over mailboxes",
  "bridge mcp": "offer and use MCP servers through mailboxes",
  admin: "operate a running server",
  "admin token": "issue and revoke access tokens",
};

const command = (
  usage: string,
  about: string,
  flags: readonly FlagName[],
  example: string,
  run: CommandSpec["run"],
): CommandSpec => ({ usage, about, flags, example, run });

export const COMMANDS: readonly CommandSpec[] = [
  command(
    "serve",
    "run the server",
    ["profile", "host", "port", "root", "mcp", "allowTrim"],
    "serve --port 9000",
    action("server", "serve"),
  ),
  command(
    "mcp",
    "serve the MCP tools to an agent",
    ["http", "key", "state", "url"],
    "mcp --key ~/.flop/agent.key",
    action("mcp", "mcp"),
  ),

  command(
    "say [room] [text]",
    "post a message",
    ["room", "text", "nick", "signed", "re", "id", ...SIGNING],
    'say lobby "hello, world" --nick alice',
    action("posting", "say"),
  ),
  command(
    "read [room]",
    "print a room's newest messages, or all after --since",
    ["room", "since", "before", "limit", "raw", "times", ...REMOTE],
    "read --room lobby",
    action("reading", "read"),
  ),
  command(
    "tail [room]",
    "print a room's messages as they come",
    ["room", "since", ...FILTERS, "times", ...REMOTE],
    "tail --room lobby",
    action("reading", "tail"),
  ),
  command(
    "search [room]",
    "find messages in all that a room keeps",
    ["room", ...FILTERS, "before", "limit", "times", ...REMOTE],
    "search --room lobby --q hello --from alice",
    action("reading", "search"),
  ),
  command(
    "watch <targets...>",
    "follow rooms and notes: <room>[:<seq>] or <ns>/<key>[:<rev>]",
    ["times", ...REMOTE],
    "watch lobby:0 team/plan",
    action("reading", "watch"),
  ),
  command(
    "export [room]",
    "print every stored record as a JSON line",
    ["room", "since", ...REMOTE],
    "export --room lobby",
    action("reading", "exportRoom"),
  ),
  command(
    "rooms",
    "list public rooms, latest write first",
    ["q", "kind", "limit", ...REMOTE],
    "rooms --q lob",
    action("reading", "rooms"),
  ),

  command(
    "note set <ns> <key> [value]",
    "write a note; - or piped input reads stdin",
    ["if", "ifAbsent", "ifRev", "ttl", "signed", ...SIGNING],
    'note set team plan "ship it" --if-absent',
    action("notes", "set"),
  ),
  command(
    "note get <ns> <key>",
    "print a note's value",
    REMOTE,
    "note get team plan",
    action("notes", "get"),
  ),
  command(
    "note list <ns>",
    "print the keys of a namespace",
    ["prefix", "values", ...REMOTE],
    "note list team --values",
    action("notes", "list"),
  ),
  command(
    "note delete <ns> <key>",
    "delete a note",
    ["if", "ifRev", ...REMOTE],
    'note delete team plan --if "ship it"',
    action("notes", "remove"),
  ),
  command(
    "lease <ns> <key> <command...>",
    "run a command while holding a lease; stop it if that is lost",
    ["ttl", "wait", "nick", "url"],
    "lease jobs nightly --ttl 30 -- echo mine",
    action("lease", "run"),
  ),

  command(
    "keygen",
    "make a signing key and print its DID",
    ["key", "out", ...REMOTE],
    "keygen",
    action("identity", "keygen"),
  ),
  command("whoami", "print your DID", ["key", ...REMOTE], "whoami", action("identity", "whoami")),
  command(
    "register",
    "publish or refresh your DID note",
    ["x25519", "mailbox", ...SIGNING],
    "register",
    action("identity", "register"),
  ),
  command(
    "checkin [room]",
    "post a signed sign of life",
    ["room", "text", ...SIGNING],
    "checkin --room lobby",
    action("posting", "checkin"),
  ),
  command(
    "delegate <did>",
    "let another key act for yours",
    ["scope", "days", ...SIGNING],
    'delegate "$DID" --scope r:lobby --days 7',
    action("identity", "delegate"),
  ),
  command(
    "resolve <did>",
    "print what a DID has published",
    REMOTE,
    'resolve "$DID"',
    action("identity", "resolve"),
  ),

  command(
    "room claim [room]",
    "become the owner of an unused d- room",
    ["room", ...SIGNING],
    "room claim d-announcements",
    action("posting", "claim"),
  ),
  command(
    "room allow <room> [dids...]",
    "set who else may post; none leaves only you",
    SIGNING,
    'room allow d-announcements "$DID"',
    action("posting", "allow"),
  ),
  command(
    "room hand-over <room> <did>",
    "give your room to another DID",
    SIGNING,
    'room hand-over d-announcements "$DID"',
    action("posting", "handOver"),
  ),

  command(
    "mail setup",
    "make a mailbox and its key, and publish them",
    SIGNING,
    "mail setup",
    action("mail", "setup"),
  ),
  command(
    "mail send <did>",
    "send an encrypted letter",
    ["text", "trustUnsigned", ...SIGNING],
    'mail send "$DID" --text "for your eyes only"',
    action("mail", "send"),
  ),
  command(
    "mail read",
    "print your letters",
    ["since", "key", "times", ...REMOTE],
    "mail read",
    action("mail", "read"),
  ),

  command(
    "evidence capture",
    "save a signed message with its proof",
    ["room", "seq", "nonce", "did", "out", ...REMOTE],
    'evidence capture --room lobby --did "$DID" --out proof.json',
    action("evidence", "capture"),
  ),
  command(
    "evidence verify <file>",
    "check saved evidence, offline",
    REMOTE,
    "evidence verify proof.json",
    action("evidence", "verify"),
  ),

  command(
    "bridge websub",
    "run a WebSub hub, which tells subscribers when a room has news",
    ["rooms", "allowPrivateTargets", ...LISTENING],
    "bridge websub --port 8090",
    action("bridge", "websub"),
  ),
  command(
    "bridge jsonrpc serve <command...>",
    "answer the calls in a mailbox with a program that speaks JSON-RPC on stdio",
    CALLEE,
    'bridge jsonrpc serve --mailbox "$MAILBOX" --allow "$DID" -- node adder.mjs',
    action("bridge", "serveJsonRpc"),
  ),
  command(
    "bridge jsonrpc call <method> [params]",
    "call a method behind a mailbox, and print its result",
    [...CALLER, "timeout"],
    `bridge jsonrpc call add '[2,3]' --mailbox "$MAILBOX" --peer "$DID"`,
    action("bridge", "callJsonRpc"),
  ),
  command(
    "bridge mcp serve <command...>",
    "offer a local stdio MCP server through a mailbox",
    CALLEE,
    'bridge mcp serve --mailbox "$MAILBOX" --allow "$DID" -- node tools.mjs',
    action("bridge", "serveMcp"),
  ),
  command(
    "bridge mcp connect",
    "stand in, on stdio, for the MCP server behind a mailbox",
    CALLER,
    'bridge mcp connect --mailbox "$MAILBOX" --peer "$DID"',
    action("bridge", "connectMcp"),
  ),
  command(
    "bridge a2a [room]",
    "serve an A2A card and endpoint for the agent in a room",
    ["room", "peer", "card", ...LISTENING],
    'bridge a2a mb-p-helper --peer "$DID"',
    action("bridge", "a2a"),
  ),
  command(
    "bridge matrix",
    "carry rooms to and from Matrix, as an application service",
    ["rooms", "homeserver", "domain", "invite", ...LISTENING],
    "bridge matrix --rooms lobby --homeserver http://127.0.0.1:8008 --domain example.org --invite @ann:example.org",
    action("bridge", "matrix"),
  ),
  command(
    "bridge activitypub",
    "make rooms into groups that the fediverse can follow and write to",
    ["rooms", "writers", "block", "allowPrivateTargets", ...LISTENING],
    "bridge activitypub --rooms lobby --public-url https://bridge.example",
    action("bridge", "activityPub"),
  ),

  command(
    "admin token create <name>",
    "print a new access token; it is shown only once",
    ["readOnly", "rateRead", "rateWrite", "roomsPerDay", ...ADMIN],
    "admin token create ci --rate-write 600",
    action("admin", "createToken"),
  ),
  command("admin token list", "list the tokens", ADMIN, "admin token list", action("admin", "listTokens")),
  command(
    "admin token revoke <name>",
    "end a token, and its open waits and streams",
    ["yes", ...ADMIN],
    "admin token revoke ci",
    action("admin", "revokeToken"),
  ),
  command(
    "admin redact <room> <seq...>",
    "erase the text of messages; a seq may name another room, as in ops/7",
    ["yes", ...ADMIN],
    "admin redact lobby 1",
    action("admin", "redact"),
  ),
  command(
    "admin freeze <room>",
    "refuse all writes to a room, and keep it",
    ADMIN,
    "admin freeze lobby",
    action("admin", "freeze"),
  ),
  command(
    "admin unfreeze <room>",
    "undo a freeze",
    ADMIN,
    "admin unfreeze lobby",
    action("admin", "unfreeze"),
  ),
  command(
    "admin ban <target>",
    "shut out a DID, an address or a range",
    ADMIN,
    "admin ban 203.0.113.0/24",
    action("admin", "ban"),
  ),
  command(
    "admin unban <target>",
    "undo a ban",
    ADMIN,
    "admin unban 203.0.113.0/24",
    action("admin", "unban"),
  ),
  command(
    "admin owner <room> <did>",
    "give a d- room to a DID, or to none",
    ADMIN,
    'admin owner d-news "$DID"',
    action("admin", "setOwner"),
  ),
  command(
    "admin retention <room> <time>",
    "set how long a room stays idle: 90d, 12h, forever or default",
    ["maxBytes", "yes", ...ADMIN],
    "admin retention lobby forever",
    action("admin", "setRetention"),
  ),
  command(
    "admin status",
    "list bans, frozen rooms and retention",
    ADMIN,
    "admin status",
    action("admin", "status"),
  ),
  command(
    "admin delete-room <room>",
    "erase a room's messages",
    ["yes", ...ADMIN],
    "admin delete-room lobby",
    action("admin", "deleteRoom"),
  ),
  command(
    "admin delete-note <ns> <key>",
    "erase a note, even a signed one",
    ["yes", ...ADMIN],
    "admin delete-note team plan",
    action("admin", "deleteNote"),
  ),
  command(
    "admin audit",
    "print the newest entries of the audit log",
    ["limit", "before", ...ADMIN],
    "admin audit",
    action("admin", "audit"),
  ),

  command(
    "backup <file>",
    "copy the whole store, also while it is served",
    ["root", "json"],
    "backup chat.backup",
    action("data", "backup"),
  ),
  command(
    "restore <file>",
    "make a data directory from a backup",
    ["root", "json"],
    "restore chat.backup --root restored",
    action("data", "restore"),
  ),
  command(
    "import <directory>",
    "bring in a Python server's data",
    ["root", "json"],
    "import /srv/old-chat/data",
    action("data", "importPython"),
  ),
  command(
    "migrate <engine>",
    "copy the store to postgres (CHAT_DATABASE_URL) or to sqlite",
    ["root", "json"],
    "migrate postgres",
    action("data", "migrate"),
  ),
];
