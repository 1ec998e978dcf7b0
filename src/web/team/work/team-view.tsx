import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { listNames } from "../../../client/core/team/overview.ts";
import type { Json } from "../../../protocol/shapes.ts";
import { formatAge } from "../../../protocol/units.ts";
import { requestJson, transport } from "../../api/http.ts";
import { Avatar } from "../../log/message-row.tsx";
import { dateAndTime } from "../../parts/time.ts";
import { Sheet } from "../../parts/view.tsx";
import { useWriter } from "../../posting/writer.ts";
import { Revealed } from "../bodies/revealed.tsx";
import { ClaimLine } from "./claim-line.tsx";
import { usePolled } from "./polled.ts";

/** The server records activity only to the minute. */
const ACTIVE_SECONDS = 120;
const FIRST_CLAIMS = 6;
const MAX_CLAIMS = 5000;

interface Member {
  name: string;
  /** Absent for a holder that is not among the names that were active last. */
  seen?: string;
  claims: Json<"AllClaims">["claims"];
}

async function readTeam(signal: AbortSignal): Promise<{ members: Member[]; isCut: boolean }> {
  const names = await listNames(transport, signal);
  const members = new Map(
    names.map(({ name, seen }): [string, Member] => [name, { name, seen, claims: [] }]),
  );
  let cursor: string | undefined;
  let count = 0;
  do {
    const page = await requestJson<Json<"AllClaims">>("claims", { query: { cursor }, signal });
    for (const claim of page.claims) {
      const member: Member = members.get(claim.name) ?? { name: claim.name, claims: [] };
      members.set(claim.name, member);
      member.claims.push(claim);
    }
    count += page.claims.length;
    cursor = new URLSearchParams(page.next?.split("?")[1]).get("cursor") ?? undefined;
  } while (cursor && count < MAX_CLAIMS);
  // Activity reorders the server's list all the time, and a button must not move as the user reaches for it.
  const byName = [...members.values()].sort((one, other) =>
    one.name.localeCompare(other.name, "en", { numeric: true }),
  );
  return {
    members: byName.sort((one, other) => Number(isIdle(one)) - Number(isIdle(other))),
    isCut: !!cursor,
  };
}

const secondsSince = (time: string): number => (Date.now() - Date.parse(time)) / 1000;
const isActive = ({ seen }: Member): boolean => !!seen && secondsSince(seen) < ACTIVE_SECONDS;
const isIdle = (member: Member): boolean => member.claims.length === 0 && !isActive(member);

function MemberCard({ member, onFreed }: { member: Member; onFreed(): void }): JSX.Element {
  const { name, seen, claims } = member;
  const [showsAll, setShowsAll] = useState(false);
  const shown = claims.toSorted((one, other) => Number(!one.task) - Number(!other.task));
  return (
    <li class="member">
      <Avatar from={name} isProven />
      <div class="byline">
        <b>{name}</b>
        {name === useWriter().nick && <span class="badge">you</span>}
        {seen && (
          <time
            class={isActive(member) ? "badge verified" : "hint"}
            dateTime={seen}
            title={dateAndTime(seen)}
          >
            {isActive(member) ? "active" : `${formatAge(secondsSince(seen))} ago`}
          </time>
        )}
        <a class="messages-link" href={`#feed?from=${name}`} aria-label={`Messages from ${name}`}>
          Messages
        </a>
      </div>
      {shown.slice(0, showsAll ? undefined : FIRST_CLAIMS).map((claim) => (
        <ClaimLine key={claim.rev} ns={claim.ns} claim={claim} onFreed={onFreed}>
          {claim.task ? <a href={`#tasks/${claim.ns}`}>task in {claim.ns}</a> : claim.ns}{" "}
          <code>
            <Revealed text={claim.path} />
          </code>
        </ClaimLine>
      ))}
      {claims.length > FIRST_CLAIMS && (
        <button type="button" aria-expanded={showsAll} onClick={() => setShowsAll(!showsAll)}>
          {showsAll ? "Show fewer" : `Show all ${claims.length.toLocaleString()}`}
        </button>
      )}
    </li>
  );
}

export function TeamView(): JSX.Element {
  const [team, refresh] = usePolled(readTeam);
  return (
    <Sheet title="Team" subtitle="Who is active, and what each holds">
      {!team?.members.length && <p class="hint">{team ? "Nobody has been here yet." : "Loading…"}</p>}
      {team?.isCut && <p class="notice">Only the first {MAX_CLAIMS.toLocaleString()} claims are shown.</p>}
      <ul class="cards">
        {team?.members.map((member) => (
          <MemberCard key={member.name} member={member} onFreed={refresh} />
        ))}
      </ul>
    </Sheet>
  );
}
