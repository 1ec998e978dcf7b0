// The settings that a run's restarts go through, and what the model takes them to mean.

/** Every start has these. */
export const COMMON = {
  access: "open",
  maxRooms: 6,
  maxNotesPerNs: 6,
  maxNotesTotal: 1000,
  maxTotalRoomBytes: 60_000,
  maxTotalNoteBytes: 700,
  ephemeralTtlSeconds: 60,
  dupeMinLength: 16,
  dupeMaxCopies: 2,
  // So that only news can end a wait.
  maxWait: 600,
  clientIpHeader: "x-forwarded-for",
  statsToken: "model",
  adminToken: "tc_the-operator-of-the-model-test",
};

/** What the team profile promises. The server is not given these, so its own defaults are under test. */
export const TEAM_DEFAULTS = {
  maxRoomBytes: Infinity,
  idleSeconds: Infinity,
  stillbornSeconds: Infinity,
  nonceRetentionSeconds: Infinity,
  dupeFilterSeconds: 0,
};

const TEAM = { profile: "team" };
/** The public policy, scaled down so that a short run meets each of its limits. */
const PUBLIC = {
  profile: "public",
  rateRead: 0,
  rateWrite: 0,
  rateRoomsPerDay: 0,
  maxRoomBytes: 30_000,
  idleSeconds: 600,
  stillbornSeconds: 200,
  nonceRetentionSeconds: 3000,
  dupeFilterSeconds: 30,
};
const NEARLY_FULL = { maxTotalRoomBytes: 3000, access: "token" };
const FEW = { maxTotalRoomBytes: 20_000, maxRooms: 3, maxNotesTotal: 12 };

/** By the profile that a run begins in, and spends most of its time in. */
export const STARTS = {
  public: [
    PUBLIC,
    { ...PUBLIC, ...NEARLY_FULL, idleSeconds: 900 },
    { ...PUBLIC, ...FEW },
    { ...PUBLIC, nonceRetentionSeconds: 1000 },
    TEAM,
    { ...PUBLIC, maxRoomBytes: 10_000 },
    { ...PUBLIC, stillbornSeconds: 100 },
  ],
  team: [
    TEAM,
    { ...TEAM, ...NEARLY_FULL },
    { ...TEAM, ...FEW, idleSeconds: 600 },
    { ...TEAM, stillbornSeconds: 200 },
    PUBLIC,
    { ...TEAM, maxRoomBytes: 10_000 },
  ],
};
