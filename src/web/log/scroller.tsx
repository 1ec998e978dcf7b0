import { Component, type ComponentChildren, createRef, type JSX } from "preact";
import type { Log, LogState } from "./log.ts";

/** How close to an edge the reader comes before more messages are rendered or fetched. */
const NEAR_PX = 600;
/** A zoomed page has fractional scroll positions, so it never reaches the end exactly. */
const SLACK_PX = 4;
const ROW = "[data-seq]";

const seqOf = (row: HTMLElement | undefined): number => Number(row?.dataset.seq);

function visibleRows(log: HTMLElement): HTMLElement[] {
  const { top, bottom } = log.getBoundingClientRect();
  return [...log.querySelectorAll<HTMLElement>(ROW)].filter((row) => {
    const box = row.getBoundingClientRect();
    return box.bottom > top + SLACK_PX && box.top < bottom;
  });
}

/** A log is one tab stop, within which the arrow keys go from message to message. */
export function moveFocus(event: KeyboardEvent, log: HTMLElement, entersAtEnd = false): void {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const rows = [...log.querySelectorAll<HTMLElement>(ROW)];
  const current = rows.findIndex((row) => row.contains(document.activeElement));
  const entry = entersAtEnd ? rows.at(-1) : visibleRows(log)[0];
  const next = current === -1 ? entry : rows[current + step];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}

export interface ScrollerProps {
  log: Log;
  state: LogState;
  /** Told the seqs of the first and last messages on screen, whenever they may have changed. */
  onScreen(first: number, last: number): void;
  children: ComponentChildren;
}

/** Where the reader was before an update: at the end, or at a row. */
type Anchor = "end" | { row: Element; bottom: number } | undefined;

/**
 * Keeps the scroll position as rows are added and removed, and tells the log when it nears either end.
 * It is a class because hooks cannot measure the document just before an update.
 */
export class Scroller extends Component<ScrollerProps> {
  readonly #ref = createRef<HTMLDivElement>();
  readonly #resizes = new ResizeObserver(() => this.#restore(this.#isFollowing() ? "end" : undefined));
  #lastTop = 0;

  get #box(): HTMLDivElement {
    return this.#ref.current as HTMLDivElement;
  }

  get #pxBelow(): number {
    return this.#box.scrollHeight - this.#box.clientHeight - this.#box.scrollTop;
  }

  override componentDidMount(): void {
    this.#resizes.observe(this.#box);
  }

  override componentWillUnmount(): void {
    this.#resizes.disconnect();
  }

  override getSnapshotBeforeUpdate(previous: ScrollerProps): Anchor {
    const wasSentToEnd = this.props.state.heldAt === undefined && previous.state.heldAt !== undefined;
    if (wasSentToEnd || this.#isFollowing()) return "end";
    const row = visibleRows(this.#box)[0];
    return row && { row, bottom: row.getBoundingClientRect().bottom };
  }

  override componentDidUpdate(previous: ScrollerProps, _: unknown, anchor: Anchor): void {
    const { target } = this.props.state;
    if (!target || target === previous.state.target) {
      this.#restore(anchor);
      return;
    }
    const rows = [...this.#box.querySelectorAll<HTMLElement>(ROW)];
    const row = rows.find((each) => seqOf(each) >= target.seq) ?? rows.at(-1);
    // A place is shown with the divider above it, if it has one.
    const divider = row?.previousElementSibling?.closest(".divider");
    if (target.kind === "place") (divider ?? row)?.scrollIntoView({ block: "start" });
    else {
      row?.scrollIntoView({ block: row.offsetHeight > this.#box.clientHeight ? "start" : "center" });
      row?.focus({ preventScroll: true });
    }
    this.#restore(undefined);
  }

  /** Scroll events arrive a frame late, so this also checks for an upward scroll since the last one. */
  #isFollowing(): boolean {
    const hasMovedUp = this.#box.scrollTop < this.#lastTop && this.#pxBelow > SLACK_PX;
    return this.props.state.heldAt === undefined && !hasMovedUp;
  }

  #restore(anchor: Anchor): void {
    if (anchor === "end") {
      this.#box.scrollTop = this.#box.scrollHeight;
    } else if (anchor?.row.isConnected) {
      const shift = anchor.row.getBoundingClientRect().bottom - anchor.bottom;
      // Setting scrollTop, even to the same value, would stop momentum scrolling.
      if (shift !== 0) this.#box.scrollTop += shift;
    }
    this.#checkEdges();
  }

  readonly #checkEdges = (): void => {
    const { log, state } = this.props;
    // If the log has changed since the last render, the next render runs this check again.
    if (state !== log.value || this.#box.clientHeight === 0) return;
    const isFollowing = this.#isFollowing();
    this.#lastTop = this.#box.scrollTop;
    if (!isFollowing) log.hold();
    if (this.#lastTop < NEAR_PX) log.extendUp();
    if (this.#pxBelow < NEAR_PX) log.extendDown(this.#pxBelow <= SLACK_PX);
    const rows = visibleRows(this.#box);
    if (rows.length === 0) return;
    log.topSeq = seqOf(rows[0]);
    this.props.onScreen(log.topSeq, seqOf(rows.at(-1)));
  };

  /** Unfolding a body leaves the reader above the end, where the next message must not pull them away. */
  readonly #holdIfUnfolded = (): void => {
    requestAnimationFrame(() => this.#ref.current && this.#pxBelow > SLACK_PX && this.props.log.hold());
  };

  render(): JSX.Element {
    return (
      <div
        ref={this.#ref}
        class="log"
        role="log"
        aria-label="Messages"
        // Scrolling adds old messages too, which must not be announced as new.
        aria-live="off"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
        tabIndex={0}
        onScroll={this.#checkEdges}
        onClick={this.#holdIfUnfolded}
        onKeyDown={(event) => moveFocus(event, this.#box, this.#isFollowing())}
      >
        {this.props.children}
      </div>
    );
  }
}
