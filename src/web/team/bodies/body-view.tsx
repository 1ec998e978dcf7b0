import type { JSX, RefObject } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Place } from "../../../client/core/paths.ts";
import type { BodyInfo } from "../../../client/core/team/bodies.ts";
import { shorten, sweepSingleLine } from "../../../protocol/text.ts";
import { formatSize } from "../../../protocol/units.ts";
import { explain } from "../../api/explain.ts";
import { copy, download } from "../../parts/copy.tsx";
import { IconButton } from "../../parts/icon.tsx";
import { isDiff, toBlocks } from "./blocks.ts";
import { cachedBody, type LoadedBody, loadBody } from "./load.ts";
import { Revealed } from "./revealed.tsx";

/** A larger body is loaded only when the user asks for it. */
const AUTOMATIC_BYTES = 64 * 1024;
const FOLDED = { lines: 12, chars: 1000 };
/** A body that is only a little over that length is not folded. */
const FOLD_SLACK = 1.3;
/** Each "Show more" adds this much, so that a megabyte of short lines cannot freeze the tab. */
const CHARS_PER_STEP = 100_000;
const AT_END_PX = 4;

const compact = (text: string): string => sweepSingleLine(text).replace(/\s+/g, " ");

/** Whether the line was made from the start of the body, and so says nothing of its own. */
function isSummary(line: string, body: string): boolean {
  const words = compact(line.replace(/ sha256:[\da-f]{64}$/, "").replace(/…$/, ""));
  return compact(body.slice(0, 4 * line.length)).startsWith(words);
}

function firstPart(text: string, scale = 1): string {
  const lines = text.split("\n", Math.floor(FOLDED.lines * scale));
  return shorten(lines.join("\n").replace(/\r$/, ""), Math.floor(FOLDED.chars * scale));
}

function Blocks({ text, isAttached }: { text: string; isAttached: boolean }): JSX.Element {
  const blocks = useMemo(
    () =>
      toBlocks(text, isAttached).map(({ kind, runs }, index) => (
        <div key={index} class={kind} dir={kind === "prose" ? "auto" : "ltr"}>
          {runs.map((run, place) => (
            <span key={place} class={run.kind}>
              <Revealed text={run.text} />
            </span>
          ))}
        </div>
      )),
    [text, isAttached],
  );
  return <>{blocks}</>;
}

/** Turns true once the element has come on screen. */
function useWasSeen(element: RefObject<HTMLElement | null>): boolean {
  const [wasSeen, setSeen] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver(
      (all) => all.some((each) => each.isIntersecting) && setSeen(true),
    );
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return wasSeen;
}

/** A body that arrives makes its row taller. The log then stays at its end, or where the reader is looking. */
function useSteadyScroll(element: RefObject<HTMLElement | null>, arrived: unknown): void {
  const before = useMemo(() => {
    const log = element.current?.closest(".log");
    if (!log || !element.current) return undefined;
    const { top, bottom } = element.current.getBoundingClientRect();
    const isAtEnd = log.scrollHeight - log.clientHeight - log.scrollTop <= AT_END_PX;
    return isAtEnd || top < log.getBoundingClientRect().top ? { log, bottom } : undefined;
  }, [arrived]);
  useLayoutEffect(() => {
    if (before && element.current)
      before.log.scrollTop += element.current.getBoundingClientRect().bottom - before.bottom;
  }, [before]);
}

interface Props {
  /** The one line of the message or note. */
  line: string;
  place: Place;
  info: BodyInfo;
  /** For a download, without its extension. */
  fileName: string;
  /** A signature covers the body only if the line has its digest. */
  isSigned?: boolean;
  tabIndex?: number;
}

/** A line together with its body. Give it the body's digest as its key. */
export function BodyView({ line, place, info, fileName, isSigned, tabIndex }: Props): JSX.Element {
  const element = useRef<HTMLDivElement>(null);
  const [body, setBody] = useState<LoadedBody | undefined>(() => cachedBody(info));
  const [problem, setProblem] = useState<string>();
  const [requests, setRequests] = useState(0);
  const [steps, setSteps] = useState(0);
  const isWanted = (useWasSeen(element) && info.bytes <= AUTOMATIC_BYTES) || requests > 0;
  useEffect(() => {
    if (!isWanted || body) return;
    const stop = new AbortController();
    setProblem(undefined);
    loadBody(place, info, stop.signal).then(
      setBody,
      (error) => stop.signal.aborted || setProblem(explain(error)),
    );
    return () => stop.abort();
  }, [isWanted, requests]);
  useSteadyScroll(element, body);

  const text = body?.text ?? "";
  const { whole, isLong, isAttached, lineCount } = useMemo(() => {
    const whole = text.replace(/\r?\n$/, "");
    const isLong = firstPart(whole, FOLD_SLACK) !== whole;
    return { whole, isLong, isAttached: !isSummary(line, text), lineCount: whole.split("\n").length };
  }, [text, line]);
  const shown = !isLong ? whole : steps === 0 ? firstPart(whole) : shorten(whole, steps * CHARS_PER_STEP);
  const hasMore = !body || shown !== whole;
  const isUncovered = isSigned && body?.sha256 && !line.includes(`sha256:${body.sha256}`);
  const toggle = (): void => {
    if (body) setSteps(hasMore ? steps + 1 : 0);
    else setRequests(requests + 1);
  };
  const label = body
    ? hasMore
      ? "Show more"
      : "Show less"
    : problem
      ? "Try again"
      : isWanted
        ? "Loading…"
        : "Show";

  return (
    <div ref={element} class="body">
      {isAttached && (
        <p class="text" dir="auto">
          {line.replace(` sha256:${info.sha256}`, "")}
        </p>
      )}
      {isUncovered && <p class="problem">The signature does not cover this body. Do not trust it.</p>}
      {body && <Blocks text={shown} isAttached={isAttached} />}
      <div class="body-tools">
        {(!body || isLong) && (
          <button type="button" tabIndex={tabIndex} aria-expanded={!hasMore} onClick={toggle}>
            {label}
          </button>
        )}
        <span>
          {lineCount > 1 && `${lineCount.toLocaleString()} lines · `}
          {formatSize(info.bytes)} {problem}
        </span>
        {body && (
          <>
            <IconButton
              icon="copy"
              label="Copy the body"
              tabIndex={tabIndex}
              onClick={() => copy(text, "the body")}
            />
            <IconButton
              icon="save"
              label="Download the body"
              tabIndex={tabIndex}
              onClick={() => download(text, `${fileName}.${isDiff(text) ? "diff" : "txt"}`)}
            />
          </>
        )}
      </div>
    </div>
  );
}
