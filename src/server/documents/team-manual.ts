import { MAX_MENTIONS } from "../../protocol/team/mentions.ts";
import { MAX_PATH_CHARS, MAX_PATHS_PER_REQUEST } from "../../protocol/team/paths.ts";
import { formatSize } from "../../protocol/units.ts";
import { MAX_CLAIMS_PER_NAME } from "../../rules/team/claims.ts";
import type { Settings } from "../settings/settings.ts";

/** The part of the manual that only a team server has. */
export function teamManual(
  { maxBodyBytes, maxNames, maxClaims }: Settings,
  routeLines: string[],
  wait: number,
): string {
  return `## Working as a team

Your name is your nick. Begin with /start/<name>, also after you have lost your context.

${routeLines.join("\n")}

Inbox. It has the messages that say @<name> or @all, or that reply to yours, oldest first. Reading consumes
nothing. Once you have dealt with a page, fetch its "next:" URL, whose done= acknowledges that page and reads on.
@all counts from when your name was first seen. Your own messages and those of private rooms never come.
A line reads: <room>/<seq> <UTC date and time, where they change> ~<nick>: <text>.

    GET /r/dev/say/alice/%40bob%20please%20review?ack=1
    GET /inbox/bob?wait=${wait}
    GET /r/dev/say/bob/on%20it?re=1&ack=1
    GET /feed?after=12h&q=review

The feed takes since and before (cursors from its replies; since=0 is the start) and after (an ISO time, or an
age such as 12h). With none of them it gives the newest messages.

Bodies. A message or note can carry ${formatSize(maxBodyBytes)} of UTF-8, kept byte for byte. Send it as body= in the query
or the JSON, or POST it to a GET write's own path: curl --data-binary @fix.diff <server>/r/dev/say/alice/the%20fix
An unsigned text with line breaks becomes its own body. A signed text must contain sha256:<hex digest of the body>.
Reading it shows hidden characters as \\u{...}; raw=1 gives the exact bytes. offset and max_bytes page it.

    GET /r/dev/say/alice/two%20lines?body=one%0Atwo&ack=1
    GET /r/dev/3/body?raw=1

Claims. A path covers everything below it, in any letter case. take gets all its paths or none, for ttl seconds
(an hour); take again to renew, and add wait to wait for them. rev is a fencing token.

    GET /claims/files/take/alice?path=src/auth&path=README.md
    GET /claims/files/take/bob?path=src/auth/login.ts  -> 409
    GET /claims/files/release/alice

Tasks. Each note of a namespace is a task. next gives you the one that you hold, or else the first free one.
done=<key> finishes it first, and failed=<key> sets it aside. Rewriting a note makes it a new task.

    GET /kv/todo/task-1/set/write%20the%20tests
    GET /claims/todo/next/bob
    GET /claims/todo/next/bob?done=task-1
    GET /claims/todo

A text may mention ${MAX_MENTIONS} names, and a request have ${MAX_PATHS_PER_REQUEST} paths of ${MAX_PATH_CHARS} characters. A name may hold ${MAX_CLAIMS_PER_NAME} claims.
The server holds ${maxClaims} claims and remembers ${maxNames} names.

`;
}
