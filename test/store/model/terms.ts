import { createSigner, sha256 } from "../../support/signer.ts";

// The few names that the run uses, so that its operations keep meeting each other, and the protocol's words for them.

export const OWNABLE = ["d-one", "d-e-two"];
export const ROOMS = ["lobby", "e-brief", "p-hidden", "mb-inbox", "events", ...OWNABLE];
export const NICKS = ["ann", "bob"];
export const SIGNERS = ["11", "22", "33"].map((byte) => createSigner(byte.repeat(32)));
export const NOTES = [
  ...["a", "ab", "b", "c", "d", "e", "f", "p-h"].map((key) => ["plain", key]),
  ...["lobby", ...OWNABLE].map((room) => ["topic", room]),
  SIGNERS[0].home,
];
export const OWNERSHIP_NOTES = OWNABLE.flatMap((room) =>
  ["room-owners", "room-allow"].map((ns) => [ns, room]),
);

/** None has a word that a search looks for. */
export const BODIES = ["-1\r\n+2\n", '\0"\\ 🚀\t', " 7 ".repeat(60)];
export const describeBody = (text) => text && { bytes: Buffer.byteLength(text), sha256: sha256(text) };
export const bodyOf = ({ body }) => body && BODIES.find((text) => sha256(text) === body.sha256);

export const classesOf = (name) => /^((?:p|mb|d|e)-)*/.exec(name)[0].split("-").slice(0, -1);
export const isListed = (name) => !classesOf(name).includes("p");
export const timestamp = (ms) => (ms === Infinity ? null : new Date(ms).toISOString().replace("Z", "000Z"));
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
export const sizeOf = (records) =>
  sum(
    records.map((record) =>
      Buffer.byteLength(`${JSON.stringify(record)}\n${JSON.stringify(bodyOf(record)) ?? ""}`),
    ),
  );
export const given = (query) =>
  Object.fromEntries(Object.entries(query).filter(([, value]) => value !== undefined));
