import { expect, test } from "vitest";
import { settingsFromEnvironment } from "../../src/server/settings/environment.ts";
import { resolveSettings } from "../../src/server/settings/settings.ts";

const resolved = (env, flags) => resolveSettings(settingsFromEnvironment(env, flags).settings);

test("by default the server is on loopback, with its data beside it", () => {
  expect(resolved({})).toMatchObject({ host: "127.0.0.1", port: 8080, root: "./data", corsOrigins: [] });
});

test.each([
  [
    { CHAT_PROFILE: "Public", CHAT_RATE_READ: "0", CHAT_MAX_ROOM_BYTES: "0", CHAT_MAX_WAIT: "0" },
    { rateRead: 1e15, maxRoomBytes: 1e15, maxWait: 0, rateWrite: 30 },
  ],
  [
    { CHAT_MAX_WAIT: "2.5", CHAT_RATE_WRITE: " 45\r" },
    { maxWait: 2.5, rateWrite: 45 },
  ],
  [
    { CHAT_PORT: "", CHAT_HOST: " " },
    { port: 8080, host: "127.0.0.1" },
  ],
  [{ CHAT_MAX_ROOMS: "10" }, { maxNotesPerNs: 10, maxNotesTotal: 320 }],
  [
    { CHAT_MAX_ROOMS: "10", CHAT_MAX_NOTES_PER_NS: "1", CHAT_MAX_NOTES_TOTAL: "1" },
    { maxNotesPerNs: 1, maxNotesTotal: 1 },
  ],
  [{ CHAT_PROFILE: "public", CHAT_IDLE_SECONDS: "60" }, { stillbornSeconds: 60 }],
  [{ CHAT_IDLE_SECONDS: "60" }, { stillbornSeconds: 0 }],
  [{ CHAT_STILLBORN_SECONDS: "60" }, { idleSeconds: 0, stillbornSeconds: 60 }],
  [{ CHAT_PROFILE: "public", CHAT_IDLE_SECONDS: "0" }, { stillbornSeconds: 0 }],
  [{ "\ufeffCHAT_ACCESS": "token\r" }, { access: "token" }],
  [{ "chat_access ": "TOKEN" }, { access: "token" }],
  [{ "export CHAT_ACCESS": "token" }, { access: "token" }],
  [{ CHAT_CLIENT_IP_HEADER: " X-Real-IP " }, { clientIpHeader: "x-real-ip" }],
  [{ CHAT_PUBLIC_URL: "https://chat.example.com//" }, { publicUrl: "https://chat.example.com" }],
  [
    { CHAT_CORS_ORIGINS: "https://A.example/, http://b.example:81" },
    { corsOrigins: ["https://a.example", "http://b.example:81"] },
  ],
])("%j gives %j", (env, expected) => {
  expect(resolved(env)).toMatchObject(expected);
});

test.each([
  ["CHAT_RATE_READ", "many"],
  ["CHAT_RATE_READ", "1.5"],
  ["CHAT_RATE_READ", "-1"],
  ["CHAT_MAX_WAIT", "-1"],
  ["CHAT_MAX_WAIT", "86401"],
  ["CHAT_MAX_ROOMS", "8000001"],
  ["CHAT_IDLE_SECONDS", "-1"],
  ["CHAT_TRUSTED_HOPS", "0"],
  ["CHAT_DEBUG", "yes"],
  ["CHAT_PROFILE", "private"],
  ["CHAT_ACCESS", '"token"'],
  ["CHAT_RATE_READ", "0x10"],
  ["CHAT_MAX_WAIT", "inf"],
  ["CHAT_MAX_WAIT", "1e999"],
  ["CHAT_PORT", "70000"],
  ["CHAT_PUBLIC_URL", "chat.example.com"],
  ["CHAT_PUBLIC_URL", "https://example.com/<x>"],
  ["CHAT_CORS_ORIGINS", "example.com"],
  ["CHAT_SECURITY_CONTACT", "a@example.com\nExpires: never"],
])("%s=%j stops the start by name", (variable, value) => {
  expect(() => resolved({ [variable]: value })).toThrow(new RegExp(`^${variable} must be [^\\n]+$`));
});

test("a flag wins over its variable, even a bad one", () => {
  expect(resolved({ CHAT_PORT: "junk" }, { port: "9" }).port).toBe(9);
  expect(() => resolved({}, { port: "junk" })).toThrow("--port must be a port");
});

test.each([
  ["CHAT_ACESS", "CHAT_ACCESS"],
  ["CHATACCESS", "CHAT_ACCESS"],
  ["CHAT-ACCESS", "CHAT_ACCESS"],
  ["CHAT_RATE_RAED", "CHAT_RATE_READ"],
  ["CHAT_PROT", "CHAT_PORT"],
  ["CHAT_IDLE", "CHAT_IDLE_SECONDS"],
  ["CHAT_IDLE_SECS", "CHAT_IDLE_SECONDS"],
  ["chat_profil", "CHAT_PROFILE"],
])("%s stops the start, and names %s", (name, meant) => {
  expect(() => resolved({ [name]: "1" })).toThrow(`Did you mean ${meant}?`);
});

test("a variable that the Python server itself ignores does not stop a start", () => {
  expect(settingsFromEnvironment({ CHAT_DEDUP_SECONDS: "5" }).warnings).toHaveLength(1);
});

test("another program's variable draws a warning at most, and an inert one draws none", () => {
  const env = { CHAT_MODEL: "x", CHAT_BOT: "x", CHATGPT_KEY: "x", CHAT_FSYNC: "0", CHAT_WAIT_POLL: "junk" };
  expect(settingsFromEnvironment(env)).toEqual({
    settings: {},
    warnings: [expect.stringContaining("CHAT_MODEL"), expect.stringContaining("CHAT_BOT")],
  });
});

test("two spellings of a variable may not disagree", () => {
  expect(() => resolved({ CHAT_ACCESS: "open", chat_access: "token" })).toThrow("set twice");
});

test("the public profile has the Python server's policy", () => {
  expect(resolved({ CHAT_PROFILE: "public", CHAT_HOST: "0.0.0.0" })).toMatchObject({
    access: "open",
    rateRead: 120,
    rateWrite: 30,
    rateRoomsPerDay: 20,
    maxWait: 10,
    maxWaitersPerIp: 64,
    dupeFilterSeconds: 60,
    maxRoomBytes: 10 * 2 ** 20,
    idleSeconds: 7 * 86_400,
    stillbornSeconds: 86_400,
    nonceRetentionSeconds: 365 * 86_400,
  });
});

test("a bad database URL is refused without being echoed", () => {
  expect(() => resolved({ CHAT_DATABASE_URL: "mysql://u:secret@db/x" })).toThrow(
    /^CHAT_DATABASE_URL(?!.*secret)/,
  );
});

test("a misspelt option is refused", () => {
  expect(() => resolveSettings({ prot: 1 })).toThrow("there is no setting 'prot'");
});
