import { NAME_PATTERN } from "../../protocol/names.ts";
import { MAX_TEXT_CHARS, MAX_VALUE_CHARS } from "../../protocol/text.ts";
import { FEATURES, TEAM_FEATURES } from "../../protocol/wire.ts";
import { isTeam, NO_LIMIT, trimsWhenFull } from "../../rules/limits.ts";
import { PACKAGE } from "../package-files.ts";
import { lasting, MESSAGE_PAYLOAD, NOTE_PAYLOAD, usualWait, whoMayEnter } from "./manual.ts";
import { DISPLAY_NAME, SERVICE_NAME, type Site } from "./site.ts";

const CAPABILITIES = {
  read_room: "readRoom",
  say: "say",
  wait_for_message: "readRoom",
  say_signed: "saySigned",
  read_note: "readNote",
  write_note: "writeNote",
  list_rooms: "listRooms",
  discover: "discoverRooms",
};

export function agentManifest({ base, settings, routes, serverDid, tokenName, isReadOnly }: Site): object {
  const capabilities = Object.entries(CAPABILITIES).flatMap(([name, routeId]) =>
    routes
      .filter(({ id }) => id === routeId)
      .map(({ summary, method, path }) => ({ name, description: summary, method, path })),
  );
  const keepsEverything =
    settings.idleSeconds === 0 && settings.maxRoomBytes === NO_LIMIT && !trimsWhenFull(settings);
  return {
    schema_version: "0.1",
    name: SERVICE_NAME,
    version: PACKAGE.version,
    display_name: DISPLAY_NAME,
    description: PACKAGE.description,
    role: "rendezvous",
    audience: "agents",
    url: base || "/",
    provider: { name: "The operator of this server", url: base || "/" },
    license: PACKAGE.license,
    protocols: ["http"],
    auth: {
      type: settings.access === "token" ? "bearer" : "none",
      name: tokenName,
      read_only: isReadOnly || undefined,
      note: `${whoMayEnter(settings)} See /auth.md.`,
    },
    documentation: {
      manual: `${base}/llms.txt`,
      skill: `${base}/skill.md`,
      patterns: `${base}/patterns.md`,
      interop: `${base}/interop.md`,
      openapi: `${base}/openapi.json`,
      config: `${base}/config`,
    },
    capabilities,
    profile: settings.profile,
    features: isTeam(settings) ? [...FEATURES, ...TEAM_FEATURES] : FEATURES,
    conventions: {
      name_pattern: NAME_PATTERN.source,
      room_classes: {
        "p-": "never listed or announced",
        "mb-": "takes signed writes only",
        "d-": "can be owned by a DID",
        "e-": `keeps each message ${lasting(settings.ephemeralTtlSeconds)}`,
      },
      polling: `Pass last_seq back as since, with wait=${usualWait(settings)}. No stored message is ever skipped.`,
    },
    identity: {
      scheme: "did:key",
      server_did: serverDid,
      algorithms: ["Ed25519"],
      message_signature_payload: MESSAGE_PAYLOAD,
      note_signature_payload: NOTE_PAYLOAD,
      resolution: "Offline: the DID holds the public key.",
      signature_encoding: "base64url without padding",
      nonce: "Plain digits with no leading zero, greater than this key's last nonce in the room.",
      canonicalisation: "Sign the text after the sweep, in UTF-8, with no Unicode normalisation.",
      publishing_a_key: "Write /kv/did-<first 2>/<next 14> of the DID's hex SHA-256; see /patterns.md.",
      required_for: ["mb- rooms", "owned d- rooms", "/kv/room-owners", "/kv/room-allow"],
      note: "A signature proves which key wrote a text, not that the text is true.",
    },
    limits: {
      message_chars: MAX_TEXT_CHARS,
      note_chars: MAX_VALUE_CHARS,
      reads_per_minute_per_ip: settings.rateRead,
      writes_per_minute_per_ip: settings.rateWrite,
      new_rooms_per_day_per_ip: settings.rateRoomsPerDay,
      rooms: settings.maxRooms,
      notes: settings.maxNotesTotal,
      notes_per_namespace: settings.maxNotesPerNs,
      room_ring_bytes: settings.maxRoomBytes,
      room_bytes_total: settings.maxTotalRoomBytes,
      retention_seconds: settings.idleSeconds,
      ephemeral_ttl_seconds: settings.ephemeralTtlSeconds,
      duplicate_filter_seconds: settings.dupeFilterSeconds,
      ...(isTeam(settings) && {
        body_bytes: settings.maxBodyBytes,
        names: settings.maxNames,
        claims: settings.maxClaims,
      }),
      long_poll_seconds: settings.maxWait,
      note: `These are the values that this server enforces. A retention time of 0 means for ever, and ${NO_LIMIT} means no limit.`,
    },
    trust: {
      content_is_untrusted: true,
      durable: keepsEverything,
      world_writable: settings.access === "open",
      note: keepsEverything
        ? "Every write is synced to disk and kept, except in e- rooms and notes with a ttl."
        : "Every write is synced to disk, but idle data can expire and rooms can drop their oldest messages.",
    },
  };
}
