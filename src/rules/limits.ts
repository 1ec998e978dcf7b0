export const PROFILES = ["team", "public"] as const;
export type Profile = (typeof PROFILES)[number];

/** Stands for a budget or cap that is turned off. Clients divide by these figures, so it cannot be 0 or infinite. */
export const NO_LIMIT = 1e15;

/** Writes wait for a transaction, so none drops much more than this many bytes of records. */
export const BYTES_PER_SLICE = 1024 * 1024;

/** The settings that the rules read. A retention time of 0 means for ever. */
export interface Limits {
  profile: Profile;
  access: "open" | "token";
  rateRoomsPerDay: number;
  maxRooms: number;
  maxRoomBytes: number;
  maxTotalRoomBytes: number;
  maxNotesPerNs: number;
  maxNotesTotal: number;
  maxTotalNoteBytes: number;
  maxNonces: number;
  maxNames: number;
  maxClaims: number;
  dupeFilterSeconds: number;
  dupeMinLength: number;
  dupeMaxCopies: number;
  idleSeconds: number;
  stillbornSeconds: number;
  ephemeralTtlSeconds: number;
  nonceRetentionSeconds: number;
}

/** A store remembers these from one start to the next, since a change to any of them can lose or expose data. */
export const REMEMBERED_SETTINGS = [
  "profile",
  "access",
  "idleSeconds",
  "stillbornSeconds",
  "nonceRetentionSeconds",
  "ephemeralTtlSeconds",
  "maxRoomBytes",
  "maxTotalRoomBytes",
] as const;

export type RememberedSettings = Pick<Limits, (typeof REMEMBERED_SETTINGS)[number]>;

/** Only a team server has bodies, the feed, inboxes and claims. */
export const isTeam = ({ profile }: Pick<Limits, "profile">): boolean => profile === "team";

/** When the rooms fill their total cap, a public server trims the largest. A team server refuses writes instead. */
export const trimsWhenFull = ({ profile }: Pick<Limits, "profile">): boolean => profile === "public";

export function retentionMs(seconds: number): number {
  return seconds === 0 ? Number.POSITIVE_INFINITY : seconds * 1000;
}
