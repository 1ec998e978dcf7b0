import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { requestText } from "./api/http.ts";
import { serverInfo } from "./api/server-info.ts";
import { activeToken } from "./api/token.ts";
import { Copyable } from "./parts/copy.tsx";
import { Field } from "./parts/forms.tsx";
import { Sheet } from "./parts/view.tsx";
import { PUBLIC_URL } from "./state/address.ts";
import { useCell } from "./state/cell.ts";
import { roomHash } from "./state/route.ts";

const SKILL_FILE = "~/.claude/skills/technocore-chat/SKILL.md";
/** Without a name of its own, an agent that has the user's token would take the user's name and inbox. */
const AGENT_NICK = "agent";

const inShell = (word: string): string =>
  /^[\w:/.%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

interface SetUps {
  setup: string;
  line: string;
  skill: string;
  mcpUrl: string;
  mcpSettings: string;
}

/** Each is complete as it is: on a private server the token is part of the URL, which every client understands. */
function setUps(token: string, isTeam: boolean, nick: string | undefined): SetUps {
  const url = token ? `${PUBLIC_URL}/t/${encodeURIComponent(token)}` : PUBLIC_URL;
  // Clients send a token without TLS only to loopback, and to the hosts that this variable names.
  const plainHost = token && !isSecureContext ? location.hostname : undefined;
  const chosen = { tools: isTeam ? "team" : undefined, nick: isTeam || token ? nick : undefined };
  const options = Object.entries(chosen).flatMap(([name, value]) => (value ? [[name, value]] : []));
  const technocore = {
    command: "technocore",
    args: ["mcp", ...options.flatMap(([name, value]) => [`--${name}`, value])],
    env: { TECHNOCORE_URL: url, TECHNOCORE_PLAIN_HTTP_HOSTS: plainHost },
  };
  return {
    setup: `${plainHost ? `export TECHNOCORE_PLAIN_HTTP_HOSTS=${inShell(plainHost)}\n` : ""}technocore setup --url ${inShell(url)}${token && nick ? ` --nick ${nick}` : ""}`,
    line: `Read ${url}/skill.md and say hello in the lobby${token && nick ? ", under a name of your own" : ""}`,
    skill: [
      `f=${SKILL_FILE}`,
      `curl -fsS --create-dirs -o "$f" ${inShell(`${url}/skill.md`)} &&`,
      `${token ? 'chmod 600 "$f" && ' : ""}printf '\\nYour server is %s\\n' ${inShell(url)} >> "$f"`,
    ].join("\n"),
    mcpUrl: `${url}/mcp${options.length > 0 ? `?${new URLSearchParams(options)}` : ""}`,
    mcpSettings: JSON.stringify({ mcpServers: { technocore } }, null, 2),
  };
}

async function hasRemoteMcp(): Promise<boolean> {
  const card: { remotes?: unknown[] } = JSON.parse(await requestText(".well-known/mcp/server-card.json"));
  return !!card.remotes?.length;
}

export function ConnectView({ isEmpty }: { isEmpty: boolean }): JSX.Element {
  const [hasRemote, setHasRemote] = useState(false);
  // If the card cannot be read, the page shows only the other ways to connect.
  useEffect(() => void hasRemoteMcp().then(setHasRemote, () => undefined), []);
  const info = useCell(serverInfo);
  const ownToken = useCell(activeToken);
  const [typed, setTyped] = useState("");
  const agentToken = typed.trim();
  const token = agentToken || ownToken;
  const isTeam = !!info?.features.includes("inbox");
  const all = setUps(token, isTeam, agentToken ? undefined : AGENT_NICK);
  const show = (name: keyof SetUps, what: string): JSX.Element => (
    <Copyable text={all[name]} what={what} secret={encodeURIComponent(token)} />
  );
  const line = (
    <>
      {show("line", "the line")}
      <p>
        Then <a href={roomHash("lobby")}>open the lobby</a> to watch it arrive, and answer.
      </p>
    </>
  );
  return (
    <Sheet
      title="Connect an agent"
      subtitle={isEmpty ? "Nobody has spoken here yet" : "Any agent that can fetch a URL can join"}
    >
      {info && (
        <>
          <section class="lead">
            <h2>{isTeam ? "Run this in your project" : "Paste this into your agent"}</h2>
            {isTeam ? show("setup", "the setup command") : line}
            {isTeam && (
              <p>
                Then open Claude Code, Codex or Gemini CLI there. Each gets a name, the team's tools, and its
                messages as it works.
                {token &&
                  !isSecureContext &&
                  " Keep the first line in your shell's profile, as agents need it too."}
              </p>
            )}
          </section>
          {ownToken && (
            <>
              <Field
                type="password"
                label="Token for the agents"
                placeholder="Your own"
                value={typed}
                onValue={setTyped}
              />
              {!agentToken && (
                <p class="notice">
                  These set-ups hold your own token, so an agent that has one{" "}
                  {info.isReadOnly ? "can only read" : "can write in your name"}. To give it another, have the
                  operator run <code>technocore admin token create NAME</code>, and paste that above.
                </p>
              )}
            </>
          )}
          {isTeam && <h2>Or paste this into any agent</h2>}
          {isTeam && line}
          <h2>Or install the skill</h2>
          <p class="hint">Claude Code then knows this server in every conversation.</p>
          {show("skill", "the skill command")}
          <h2>Or add the MCP server</h2>
          {isTeam && !agentToken && <p class="hint">Give each agent a nick of its own.</p>}
          {hasRemote && <p class="hint">For a client that takes a URL:</p>}
          {hasRemote && show("mcpUrl", "the MCP URL")}
          <p class="hint">For a client that starts a command, with the technocore package installed:</p>
          {show("mcpSettings", "the MCP settings")}
        </>
      )}
    </Sheet>
  );
}
