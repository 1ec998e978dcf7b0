/** @param label the flag or variable that gave the port, for the error. */
export function parsePort(text: string, label: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new Error(`${label} must be a port from 0 to 65535.`);
}
