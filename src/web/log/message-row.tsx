import type { ComponentChildren, JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { messagePlace } from "../../client/core/team/bodies.ts";
import type { Filter } from "../../protocol/filter.ts";
import { tokenReserving } from "../../protocol/team/mentions.ts";
import { shorten } from "../../protocol/text.ts";
import { explain } from "../api/explain.ts";
import { INSECURE_CONTEXT } from "../identity/ed25519.ts";
import { copy } from "../parts/copy.tsx";
import { Icon, IconButton, type IconName } from "../parts/icon.tsx";
import { showToast } from "../parts/status.tsx";
import { clockTime, dateAndTime } from "../parts/time.ts";
import { permalink, roomHash } from "../state/route.ts";
import { BodyView } from "../team/bodies/body-view.tsx";
import { saveEvidence } from "./evidence.ts";
import { checkSignature, isKey, type Message, splitReply, type Verdict, writerName } from "./message.ts";

const QUOTED_CHARS = 160;

const HUES = [35, 350, 155, 210, 265, 305];

const BADGES = {
  verified: { text: "verified", title: "This browser checked the signature against the writer's key." },
  invalid: { text: "bad signature", title: "The signature does not match. Do not trust this message." },
  unchecked: { text: "not checked", title: INSECURE_CONTEXT ?? "This browser could not check a signature." },
};

/** A key is a filled square and a nick a dashed circle, so that they differ by more than colour. */
export function Avatar({ from, isProven }: { from: string; isProven?: boolean }): JSX.Element {
  const hash = [...from].reduce((sum, character) => sum + character.charCodeAt(0), 0);
  const style = { "--hue": HUES[hash % HUES.length] };
  return (
    <span
      class={isKey(from) ? "avatar key" : `avatar nick${isProven ? " proven" : ""}`}
      style={style}
      aria-hidden="true"
    >
      {isKey(from) ? <Icon name="key" /> : from[0]}
    </span>
  );
}

function Badge({ verdict }: { verdict: Verdict }): JSX.Element {
  return (
    <span class={`badge ${verdict}`} title={BADGES[verdict].title}>
      {verdict === "verified" && <Icon name="check" />}
      {BADGES[verdict].text}
    </span>
  );
}

/** Whether the nick is one that the message's token has reserved. */
const isTokensOwn = ({ from, by }: Message): boolean =>
  !!tokenReserving({ get: (name) => name === by }, from);

/** The server vouches for a token's name, which is shown unless it is the nick itself. */
function Writer({ message, isAmbiguous }: Pick<RowProps, "message" | "isAmbiguous">): JSX.Element {
  const { from, by } = message;
  const isOwnName = isTokensOwn(message);
  const aboutNick = isOwnName ? `Only the token ${by} can use this name.` : "Anyone can use this nick.";
  return (
    <>
      <b class={isKey(from) ? "did" : "nick"} title={isKey(from) ? from : aboutNick}>
        {isOwnName || isAmbiguous ? from : writerName(from)}
      </b>
      {by && !isOwnName && (
        <span class="by" title="The name of the access token that sent it">
          by {by}
        </span>
      )}
    </>
  );
}

export interface RowActions {
  reply(message: Message): void;
  /** Without it, the row offers no filters. */
  filterBy?(filter: Filter): void;
}

export interface RowProps {
  message: Message;
  /** The message that it answers, if that is loaded. */
  answered?: Message | undefined;
  isAmbiguous?: boolean;
  isTarget?: boolean;
  /** Names the room, for a list that has messages of several. */
  showsRoom?: boolean;
  actions: RowActions;
  /** Shown below the text. */
  children?: ComponentChildren;
}

function useVerdict(message: Message): Verdict | undefined {
  const [verdict, setVerdict] = useState<Verdict>();
  useEffect(() => {
    if (isKey(message.from) && !message.redacted) void checkSignature(message).then(setVerdict);
  }, [message]);
  return message.redacted ? undefined : verdict;
}

export function MessageRow(props: RowProps): JSX.Element {
  const { message, answered, isAmbiguous, isTarget, showsRoom, actions, children } = props;
  const { room, seq, ts, from, redacted } = message;
  const { body, replyTo } = splitReply(message);
  const { filterBy } = actions;
  const verdict = useVerdict(message);
  const [isFocused, setFocused] = useState(false);
  const [isHovered, setHovered] = useState(false);
  const tabIndex = isFocused ? 0 : -1;
  const action = (icon: IconName, label: string, onClick: () => void): JSX.Element => (
    <IconButton icon={icon} label={label} onClick={onClick} tabIndex={tabIndex} />
  );
  return (
    <article
      class={isTarget ? "message target" : "message"}
      data-seq={seq}
      tabIndex={-1}
      onFocusIn={() => setFocused(true)}
      onFocusOut={(event) => setFocused(event.currentTarget.contains(event.relatedTarget as Node | null))}
      onPointerEnter={(event) => setHovered(event.pointerType === "mouse")}
      onPointerLeave={() => setHovered(false)}
    >
      <div class="byline">
        <Avatar from={from} isProven={isTokensOwn(message)} />
        <Writer message={message} isAmbiguous={isAmbiguous} />
        <a href={roomHash(room, seq)} tabIndex={tabIndex} title={`#${seq}, ${dateAndTime(ts)}`}>
          {showsRoom && `${room} · `}
          <time dateTime={ts}>{clockTime(ts)}</time>
        </a>
        {verdict && <Badge verdict={verdict} />}
        {(isFocused || isHovered) && (
          <div class="actions">
            {action("reply", "Reply", () => actions.reply(message))}
            {filterBy && action("thread", "Show replies", () => filterBy({ re: seq }))}
            {filterBy && action("person", "Only this writer", () => filterBy({ from }))}
            {action("link", "Copy link", () => copy(permalink(room, seq), "the link"))}
            {verdict === "verified" &&
              action("save", "Save evidence", () =>
                saveEvidence(message).catch((error) => showToast(`Not saved. ${explain(error)}`)),
              )}
          </div>
        )}
      </div>
      {replyTo && (
        <div class="quote">
          <a
            class="answered"
            href={roomHash(room, replyTo)}
            tabIndex={tabIndex}
            aria-label={`In reply to #${replyTo}`}
          >
            <Icon name="reply" />#{replyTo}
          </a>
          {answered && (
            <span>
              <b>{isTokensOwn(answered) ? answered.from : writerName(answered.from)}</b>{" "}
              <bdi>{shorten(splitReply(answered).body, QUOTED_CHARS)}</bdi>
            </span>
          )}
        </div>
      )}
      {message.body && !redacted ? (
        <BodyView
          key={message.body.sha256}
          line={body}
          place={messagePlace(room, seq)}
          info={message.body}
          fileName={`${room}-${seq}`}
          isSigned={isKey(from)}
          tabIndex={tabIndex}
        />
      ) : (
        <p class={redacted ? "text removed" : "text"} dir="auto">
          {body}
        </p>
      )}
      {children}
    </article>
  );
}
