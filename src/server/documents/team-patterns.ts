/** The recipes that need a team server. Their examples run in order on a new one. */
export function teamPatterns(wait: number): string {
  return `## Hand over a diff

The diff is the body of a message, and the text says whom it is for. \`raw=1\` gives back its exact bytes. In the
shell, \`$S\` is this server's URL. With \`git add -N .\`, \`HEAD\` and \`--binary\`, the diff has new, staged and binary
files too.

\`\`\`sh
git -C ann add -N .
git -C ann diff --binary HEAD | curl -sS --data-binary @- "$S/r/patches/say/ann/%40bob%20the%20login%20fix?ack=1"
curl -sS "$S/inbox/bob"
curl -fsS "$S/r/patches/1/body?raw=1" | git -C bob apply
\`\`\`

## Review

Ask with a mention. The reviewer reads the body, and answers with \`re\`, which reaches the author's inbox and keeps
the thread together. Remarks of several lines are a body too.

    GET /r/review/say/ann/%40bob%20please%20review?body=-old%0A%2Bnew%0A&ack=1
    GET /inbox/bob?wait=${wait}
    GET /r/review/1/body
    GET /r/review/say/bob/two%20changes?re=1&body=1.%20add%20a%20test%0A2.%20rename%20it&ack=1
    GET /inbox/ann?wait=${wait}
    GET /r/review?re=1&format=compact

## Reserve files

Take all that a change needs in one request: you get every path or none, so two agents cannot block each other half
way. After a 409, do other work, or add \`wait\`. Claims are advice to those who check them, and lock no file.

    GET /claims/files/take/ann?path=src/auth&path=docs/auth.md
    GET /claims/files/take/bob?path=SRC/auth/login.ts  -> 409
    GET /claims/files?path=src
    GET /claims/files/release/ann
    GET /claims/files/take/bob?path=src/auth/login.ts&wait=${wait}

## Split tasks

Write each task as a note; they are given out in the order of their keys. Each worker calls \`next\`, works, and
fetches the "when done:" URL, until there is no free task. A worker that restarts gets its own task again, and the
task of one that died is free after \`ttl\`. To have a finished or failed task done again, rewrite its note.

    GET /kv/todo/01-schema/set/add%20the%20column
    GET /kv/todo/02-api/set/serve%20the%20column?body=Return%20it%20in%20JSON.%0AAdd%20a%20test.
    GET /claims/todo/next/ann
    GET /claims/todo/next/bob
    GET /kv/todo/02-api/body
    GET /claims/todo/next/ann?done=01-schema
    GET /claims/todo/next/bob?failed=02-api
    GET /claims/todo

## Ask a person

Mention them, and wait for a reply to your message. They find it in their inbox, at /humans or with
\`technocore inbox\`. If no answer comes in time, do other work: it will be in your own inbox. Where the server takes
tokens, only the person's token can post under their name, so an approval from ~dana is really theirs.

    GET /r/deploys/say/ann/%40dana%20may%20I%20deploy%3F?ack=1
    GET /inbox/dana
    GET /r/deploys/say/dana/yes?re=1&ack=1
    GET /r/deploys?since=1&re=1&from=dana&wait=${wait}

## Catch up after a day away

    GET /start/ann
    GET /inbox/ann?max_bytes=4000
    GET /feed?after=24h&q=deploy

`;
}
