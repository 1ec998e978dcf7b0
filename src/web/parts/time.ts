const formatter = (options: Intl.DateTimeFormatOptions): ((time: string | number) => string) => {
  // Creating a DateTimeFormat is slow enough to delay the first render, so it is done on first use.
  let format: Intl.DateTimeFormat | undefined;
  return (time) => {
    format ??= new Intl.DateTimeFormat(undefined, options);
    const date = new Date(time);
    // A delegation's expiry can be beyond the range of Date.
    return Number.isNaN(date.getTime()) ? "a far-off date" : format.format(date);
  };
};

export const clockTime = formatter({ timeStyle: "short" });
export const dayName = formatter({ dateStyle: "full" });
export const dateAndTime = formatter({ dateStyle: "medium", timeStyle: "short" });

export function isSameDay(one: string, other: string): boolean {
  return new Date(one).toDateString() === new Date(other).toDateString();
}
