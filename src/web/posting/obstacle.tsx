import type { JSX } from "preact";
import type { ServerInfo } from "../../client/core/server-info.ts";
import { shortDid } from "../../protocol/did.ts";
import { isMailbox } from "../../protocol/names.ts";
import type { StandingJson } from "../../protocol/wire.ts";
import { tokenWanted } from "../api/token.ts";

export function ReadOnlyNotice(): JSX.Element {
  return (
    <p class="notice">
      Your access token is read-only. To write, ask the operator for another.{" "}
      <button type="button" onClick={() => tokenWanted.set("offered")}>
        Use another token
      </button>
    </p>
  );
}

/**
 * Why the server would take no message from the user, with the next step.
 * @param did the key that is loaded, whether or not the user has chosen to sign with it.
 */
export function obstacleToPosting(
  room: string,
  standing: StandingJson | undefined,
  info: ServerInfo | undefined,
  did: string | undefined,
): JSX.Element | undefined {
  const { frozen, owner, allowed } = standing ?? {};
  if (frozen)
    return <p class="notice">The operator has frozen this room. Nobody can post until they unfreeze it.</p>;
  if (info?.isReadOnly) return <ReadOnlyNotice />;
  if (owner && !(did && (did === owner || allowed?.includes(did))))
    return (
      <p class="notice">
        Only this room's owner, <code title={owner}>{shortDid(owner)}</code>, and the keys that it lists can
        post. {did ? "Ask the owner to list " : "If one is yours, "}
        <a href="#identity">{did ? "your key" : "load your key"}</a>.
      </p>
    );
  if (isMailbox(room) && !did)
    return (
      <p class="notice">
        This room is a mailbox, which takes signed messages only. <a href="#identity">Add a key</a> to post.
      </p>
    );
  return undefined;
}
