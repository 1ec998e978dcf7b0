import { Notes } from "./notes.ts";
import { Operator } from "./operator.ts";
import { Team } from "./team.ts";
import { classesOf, describeBody, given, isListed, sizeOf, timestamp } from "./terms.ts";

// The protocol's rules about state, as plainly as they can be said: arrays, maps and full scans.
// A write method returns the code of its refusal, or makes the change and returns nothing.

const WRITE_ID_SECONDS = 86_400;
const RETENTION = ["idleSeconds", "stillbornSeconds", "nonceRetentionSeconds"];
const COPIES_KEPT = 100;

export class Model {
  /** Live and reaped ones, latest write last. */
  rooms = new Map();
  nonces = new Map();
  writeIds = new Map();
  copies = [];
  notes = new Notes(this);
  operator = new Operator(this);
  team = new Team(this);
  #lastRoomId = 0;
  /** When retention was last shortened, a long stop ended or the clock jumped. */
  graceFrom = 0;
  counters = {
    messages: 0,
    rooms_created: 0,
    reaped_idle: 0,
    reaped_stillborn: 0,
    notes_written: 0,
    topics_written: 0,
  };

  constructor(settings, clock) {
    this.settings = settings;
    this.clock = clock;
  }

  /** The grace rule: what was written at `at` stays for one whole period after that, and after `graceFrom`. */
  endOf = (at, seconds) => Math.max(at, this.graceFrom) + seconds * 1000;
  isTeam = () => this.settings.profile === "team";
  /** Otherwise a full store refuses messages. */
  trimsWhenFull = () => this.settings.profile === "public";
  room = (name) => this.rooms.get(name) ?? { generation: 0, head: 0, records: [], isLive: false };
  liveRooms = () => [...this.rooms].filter(([, room]) => room.isLive).map(([name]) => name);
  roomBytes = () => sizeOf(this.liveRooms().flatMap((name) => this.room(name).records));
  lastNonce = (scope, did) => this.nonces.get(`${scope} ${did}`)?.nonce ?? -1;
  firstWith = (name, { from, did, id }) => this.writeIds.get(`${name} ${did ?? from} ${id}`);

  /** `saidDuplicate` settles the one case that is left open: whether copies outlast a restart or a step back. */
  say(name, fields, saidDuplicate) {
    const { from, did, sig, nonce, text, id, by, body } = fields;
    const barred = this.#bar(name, did);
    if (barred) return barred;
    const first = this.firstWith(name, fields);
    if (first && (first.text !== text || first.body !== body)) return "id-reused";
    const isFresh = did && Number(nonce) > this.lastNonce(name, did);
    if (first) return isFresh ? this.spend(name, fields) : undefined;
    if (did && this.nonces.get(`${name} ${did}`)?.sig === sig) return "stale-nonce";
    const copyOf = `${name} ${comparable(text)}`;
    if (this.#isDuplicate(copyOf, text, saidDuplicate)) return "duplicate";
    const isNew = !this.room(name).isLive;
    if (this.#lackOfSpace(isNew)) return this.#lackOfSpace(isNew);
    if (did && !isFresh) return "stale-nonce";

    const author = did ? { from: did, nonce: Number(nonce), sig } : { from };
    const seq = this.#append(name, given({ ...author, text, by, body: describeBody(body) }));
    if (did) this.spend(name, fields);
    if (id) this.writeIds.set(`${name} ${did ?? from} ${id}`, { seq, text, body, at: this.clock() });
    const copies = this.copies.filter((copy) => copy.copyOf === copyOf);
    if (copies.length === COPIES_KEPT) this.copies.splice(this.copies.indexOf(copies[0]), 1);
    this.copies.push({ copyOf, at: this.clock(), isSure: true });
    this.counters.messages++;
    if (!isNew) return;
    this.counters.rooms_created++;
    const canAnnounce =
      !this.operator.policy("events").frozen && (this.room("events").isLive || !this.#lackOfSpace(true));
    if (isListed(name) && canAnnounce) this.#append("events", { from: "server", text: `created ${name}` });
  }

  spend(scope, { did, nonce, sig }) {
    const at = Math.max(this.clock(), this.nonces.get(`${scope} ${did}`)?.at ?? 0);
    this.nonces.set(`${scope} ${did}`, { nonce: Number(nonce), sig, at });
  }

  doubtCopies() {
    for (const copy of this.copies) copy.isSure = false;
  }

  restart(settings) {
    const stillbornSeconds = Math.min(settings.stillbornSeconds, settings.idleSeconds);
    const before = this.settings;
    this.settings = { ...settings, stillbornSeconds };
    this.doubtCopies();
    this.team.takeInPending();
    const isShortened = RETENTION.some((name) => this.settings[name] < before[name]);
    if (isShortened) this.graceFrom = Math.max(this.graceFrom, this.clock());
  }

  roomLifetimeSeconds(name) {
    const { stillbornSeconds, idleSeconds } = this.settings;
    return (
      this.operator.idleSeconds(name) ?? (this.room(name).written === 1 ? stillbornSeconds : idleSeconds)
    );
  }

  roomGoesAt = (name) => this.endOf(this.room(name).at, this.roomLifetimeSeconds(name));

  /** Drops all that the clock has caught up with. */
  expire() {
    const { ephemeralTtlSeconds, nonceRetentionSeconds } = this.settings;
    const forget = (map, goesAt) => {
      for (const [key, row] of map) if (goesAt(row) <= this.clock()) map.delete(key);
    };
    forget(this.nonces, ({ at }) => this.endOf(at, nonceRetentionSeconds));
    forget(this.writeIds, ({ at }) => this.endOf(at, WRITE_ID_SECONDS));
    for (const name of this.liveRooms()) {
      const room = this.room(name);
      if (classesOf(name).includes("e"))
        room.records = room.records.filter(
          ({ ts }) => Date.parse(ts) + ephemeralTtlSeconds * 1000 > this.clock(),
        );
      if (this.roomGoesAt(name) > this.clock()) continue;
      const isStillborn =
        this.operator.idleSeconds(name) === undefined &&
        this.roomLifetimeSeconds(name) < this.settings.idleSeconds;
      this.counters[isStillborn ? "reaped_stillborn" : "reaped_idle"]++;
      this.reap(name);
    }
    this.notes.expire();
    this.team.expire();
    forget(this.rooms, ({ at, reapedAt = Infinity }) =>
      this.endOf(Math.max(at, reapedAt), nonceRetentionSeconds),
    );
  }

  reap(name) {
    Object.assign(this.room(name), { isLive: false, records: [], reapedAt: this.clock() });
  }

  #bar(name, did) {
    if (name === "events") return "server-room";
    if (!did && classesOf(name).includes("mb")) return "mailbox-unsigned";
    if (this.operator.policy(name).frozen) return "room-frozen";
    if (this.operator.bans.has(did)) return "banned";
    const owner = this.notes.owner(name);
    if (!owner || did === owner) return;
    if (!did) return "room-owned";
    if (!this.notes.get("room-allow", name)?.value.split(" ").includes(did)) return "not-listed";
  }

  #isDuplicate(copyOf, text, saidDuplicate) {
    const { dupeFilterSeconds, dupeMinLength, dupeMaxCopies } = this.settings;
    if ([...comparable(text)].length < dupeMinLength) return false;
    const recent = this.copies.filter(
      (copy) => copy.copyOf === copyOf && Math.abs(this.clock() - copy.at) < dupeFilterSeconds * 1000,
    );
    return (saidDuplicate ? recent : recent.filter(({ isSure }) => isSure)).length >= dupeMaxCopies;
  }

  #lackOfSpace(isNewRoom) {
    if (isNewRoom && this.liveRooms().length >= this.settings.maxRooms) return "room-limit";
    if (this.roomBytes() < this.settings.maxTotalRoomBytes) return;
    if (!this.trimsWhenFull()) return "store-full";
    if (isNewRoom) return "room-storage-full";
  }

  #append(name, fields) {
    const old = this.room(name);
    const room = old.isLive
      ? old
      : { ...old, generation: old.generation + 1, written: 0, isLive: true, reapedAt: undefined };
    if (!old.isLive) room.id = ++this.#lastRoomId * (classesOf(name).includes("e") ? -1 : 1);
    room.at = Math.max(this.clock(), room.at ?? 0);
    room.written++;
    room.hasGrown = true;
    room.records.push({ seq: ++room.head, ts: timestamp(room.at), ...fields });
    this.rooms.delete(name);
    this.rooms.set(name, room);
    this.team.add(name, room);
    return room.head;
  }
}

function comparable(text) {
  const folded = text.normalize("NFKC").toUpperCase().toLowerCase();
  return folded
    .replace(/(?:&?ref=)?422-[\da-f]{1,8}-[\da-f]{4}/g, " ")
    .replace(/\s+/g, " ")
    .trim();
}
