const SIZE_UNITS = ["K", "M", "G"];
const TIME_UNITS = [
  { short: "d", name: "day", seconds: 86_400 },
  { short: "h", name: "hour", seconds: 3600 },
  { short: "m", name: "minute", seconds: 60 },
];
const SECOND = { short: "s", name: "second", seconds: 1 };

/** The protocol rounds ties to even, where `Math.round` rounds them up. */
export function roundHalfEven(value: number): number {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 === 1 ? rounded - 1 : rounded;
}

/** @example formatSize(1536) // "1.5K" */
export function formatSize(bytes: number): string {
  const unit = SIZE_UNITS.findLastIndex((_, index) => bytes >= 1024 ** (index + 1));
  if (unit === -1) return `${bytes}B`;
  return `${(roundHalfEven((bytes * 10) / 1024 ** (unit + 1)) / 10).toFixed(1)}${SIZE_UNITS[unit]}`;
}

/** The largest whole unit. @example formatAge(150) // "2m" */
export function formatAge(seconds: number): string {
  const unit = TIME_UNITS.find((each) => seconds >= each.seconds) ?? SECOND;
  return `${Math.floor(seconds / unit.seconds)}${unit.short}`;
}

/** The largest unit that is exact. @example formatDuration(900) // "15 minutes" */
export function formatDuration(seconds: number): string {
  const unit = TIME_UNITS.find((each) => seconds > 0 && seconds % each.seconds === 0) ?? SECOND;
  return `${seconds / unit.seconds} ${unit.name}${seconds === unit.seconds ? "" : "s"}`;
}
