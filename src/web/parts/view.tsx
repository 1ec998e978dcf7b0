import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Icon } from "./icon.tsx";

interface HeaderProps {
  title: ComponentChildren;
  subtitle?: ComponentChildren;
  /** A subtitle that may be long. It shows one line until it is opened. */
  about?: string;
  children?: ComponentChildren;
}

export function ViewHeader({ title, subtitle, about, children }: HeaderProps): JSX.Element {
  const heading = useRef<HTMLHeadingElement>(null);
  // Links load no new page, so moving the focus is what tells a screen reader that the view changed.
  useLayoutEffect(() => heading.current?.focus({ preventScroll: true }), []);
  return (
    <header class="view-header">
      <a class="icon-button back" href="#rooms" aria-label="All rooms">
        <Icon name="back" />
      </a>
      <div class="view-title">
        <h1 ref={heading} tabIndex={-1}>
          {title}
        </h1>
        {subtitle && <p dir="auto">{subtitle}</p>}
        {about && (
          <details>
            <summary dir="auto">{about}</summary>
          </details>
        )}
      </div>
      {children}
    </header>
  );
}

/** A view that is one scrolling column. */
export function Sheet({
  children,
  tools,
  ...header
}: HeaderProps & { tools?: ComponentChildren }): JSX.Element {
  return (
    <>
      <ViewHeader {...header}>{tools}</ViewHeader>
      <div class="sheet">
        <div>{children}</div>
      </div>
    </>
  );
}
