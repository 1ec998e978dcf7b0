import type { JSX } from "preact";

const PATHS = {
  back: "M15 5l-7 7 7 7",
  bell: "M6 17v-6a6 6 0 0 1 12 0v6M4 17h16M10 20.5h4",
  board: "M4 5h16v14H4zM9.5 5v14M14.5 5v14",
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  down: "M12 5v14M6 13l6 6 6-6",
  feed: "M4 6h16M4 12h16M4 18h10",
  hash: "M10 4L8 20M16 4l-2 16M5 9h15M4 15h15",
  inbox: "M4 13l3-8h10l3 8v6H4zM4 13h5l1 2h4l1-2h5",
  key: "M11 12a4 4 0 1 1-8 0 4 4 0 0 1 8 0h10v4M17 12v3",
  link: "M10 7H8a5 5 0 0 0 0 10h2M14 7h2a5 5 0 0 1 0 10h-2M9 12h6",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  note: "M5 4h14v16H5zM9 9h6M9 13h6",
  person: "M16 8a4 4 0 1 1-8 0 4 4 0 0 1 8 0M5 20c1-6 13-6 14 0",
  plus: "M12 5v14M5 12h14",
  reply: "M9 6l-5 5 5 5M4 11h10a6 6 0 0 1 6 6v1",
  save: "M12 4v11M7 10l5 5 5-5M5 20h14",
  thread: "M4 5h16v11H10l-4 4v-4H4z",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

interface IconButtonProps {
  icon: IconName;
  label: string;
  tabIndex?: number;
  onClick(): void;
}

export function IconButton({ icon, label, ...rest }: IconButtonProps): JSX.Element {
  return (
    <button type="button" class="icon-button" aria-label={label} title={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}
