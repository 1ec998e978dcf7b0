import { classesOf, SIGNERS, sum } from "./terms.ts";

const ROOM_NOTES = ["room-owners", "room-allow", "topic"];

export const nonceScope = (ns, key) => (ns.startsWith("room-") ? `ownership/${key}` : `${ns}/${key}`);
/** The DID whose own note a namespace holds, if any. */
const homeOf = (ns) => SIGNERS.find(({ home }) => home[0] === ns)?.did;
const bytesOf = ({ value = "", body = "" } = {}) => Buffer.byteLength(value + body);

/** The model's notes, and the ownership that they express. */
export class Notes {
  #model;
  #notes = new Map();
  /** To any of a room's notes, even one that has gone since. */
  #lastWriteWhileOwned = new Map();
  /** When a room's policy last kept its notes. */
  #lastKept = new Map();

  constructor(model) {
    this.#model = model;
  }

  all = () => [...this.#notes.values()];
  get = (ns, key) => this.#notes.get(`${ns}/${key}`);
  keys = (ns) => this.all().flatMap((note) => (note.ns === ns ? [note.key] : []));
  bytes = () => sum(this.all().map(bytesOf));
  owner = (room) => this.get("room-owners", room)?.value;

  set(ns, key, fields) {
    const { value, did, nonce, ttl, by, body } = fields;
    const model = this.#model;
    if (model.operator.bans.has(did)) return "banned";
    const current = this.get(ns, key);
    const refusal =
      this.#gate(ns, key, fields) ??
      (did && Number(nonce) <= model.lastNonce(nonceScope(ns, key), did) ? "used-nonce" : undefined) ??
      (current ? undefined : this.#condition(ns, key, fields)) ??
      (this.#fits(ns, current, fields) ? undefined : "note-limit") ??
      this.#condition(ns, key, fields);
    if (refusal) return refusal;
    if (current?.body && !body && fields.if !== undefined && fields.if_rev === undefined)
      return "unseen-body";

    this.save(ns, key, { value, did, by, body, endsAt: ttl && model.clock() + ttl * 1000 });
    if (ns === "room-owners" && !current) this.emptyAllowList(key);
    if (did) model.spend(nonceScope(ns, key), fields);
    model.counters.notes_written++;
    if (ns === "topic") model.counters.topics_written++;
  }

  delete(ns, key, conditions) {
    if (this.#isSigned(ns, key)) return "unsigned-change";
    const refusal = this.#condition(ns, key, conditions) ?? (this.get(ns, key) ? undefined : "no-note");
    if (!refusal) this.remove(ns, key);
    return refusal;
  }

  /** Its `rev` is the server's to choose. */
  save(ns, key, content) {
    const { given } = this.get(ns, key) ?? {};
    this.#notes.set(`${ns}/${key}`, { ns, key, ...content, given, at: this.#model.clock() });
    if (!ROOM_NOTES.includes(ns) || !this.owner(key)) return;
    const writes = ROOM_NOTES.map((each) => this.get(each, key)?.at ?? 0);
    this.#lastWriteWhileOwned.set(key, Math.max(this.#lastWriteWhileOwned.get(key) ?? 0, ...writes));
  }

  remove(ns, key) {
    if (ns === "room-owners") this.#lastWriteWhileOwned.delete(key);
    return this.#notes.delete(`${ns}/${key}`);
  }

  emptyAllowList(room) {
    if (this.get("room-allow", room)) this.save("room-allow", room, { value: "none" });
  }

  /**
   * The earliest and latest moment at which a note goes. They differ only once a policy has
   * stopped keeping its room: the notes may then stay for up to one more idle time.
   */
  goesBetween({ ns, key, at, endsAt }) {
    const { rooms, settings, operator, endOf } = this.#model;
    const after = (time) => endOf(time, settings.idleSeconds);
    if (endsAt || !ROOM_NOTES.includes(ns)) return Array(2).fill(endsAt ?? after(at));
    const together = [...ROOM_NOTES.map((each) => this.get(each, key)), rooms.get(key)];
    const lastWrite = Math.max(
      ...together.map((each) => each?.at ?? 0),
      this.#lastWriteWhileOwned.get(key) ?? 0,
    );
    const hasPolicy = rooms.get(key)?.isLive && operator.idleSeconds(key) !== undefined;
    const earliest = Math.max(after(lastWrite), hasPolicy ? this.#model.roomGoesAt(key) : 0);
    return [earliest, Math.max(earliest, after(this.#lastKept.get(key) ?? 0))];
  }

  expire() {
    const { clock, liveRooms, operator } = this.#model;
    for (const room of liveRooms().filter((name) => operator.idleSeconds(name) !== undefined))
      this.#lastKept.set(room, Math.max(clock(), this.#lastKept.get(room) ?? 0));
    for (const { ns, key } of this.all().filter((note) => this.goesBetween(note)[1] <= clock()))
      this.remove(ns, key);
  }

  #fits(ns, current, content) {
    const { maxNotesPerNs, maxNotesTotal, maxTotalNoteBytes } = this.#model.settings;
    if (!current && (this.keys(ns).length >= maxNotesPerNs || this.#notes.size >= maxNotesTotal))
      return false;
    const growth = bytesOf(content) - bytesOf(current);
    return growth <= 0 || this.bytes() + growth <= maxTotalNoteBytes;
  }

  #isSigned(ns, key) {
    if (homeOf(ns)) return this.#model.lastNonce(nonceScope(ns, key), homeOf(ns)) >= 0;
    return ns.startsWith("room-") || (this.get(ns, key)?.did !== undefined && this.owner(key) !== undefined);
  }

  #gate(ns, key, { did, value }) {
    const owner = this.owner(key);
    if (ns === "room-owners") {
      if (!classesOf(key).includes("d")) return "not-ownable";
      if (owner) return did === owner ? undefined : "already-owned";
      if (did !== value) return "claim-unsigned";
      return this.#model.room(key).isLive ? "claim-too-late" : undefined;
    }
    if (ns === "room-allow") return owner ? (did === owner ? undefined : "not-owner") : "no-owner";
    if (!did) return this.#isSigned(ns, key) ? "signed-note" : undefined;
    if (homeOf(ns)) return did === homeOf(ns) ? undefined : "not-your-note";
    if (ns !== "topic" || !owner) return "unsignable-note";
    return did === owner ? undefined : "not-owner";
  }

  #condition(ns, key, { if: value, if_absent: absent, if_rev: rev }) {
    const note = this.get(ns, key);
    if (absent && note) return "note-exists";
    if (value !== undefined && value !== note?.value) return "note-changed";
    if (rev !== undefined && Number(rev) !== (note?.rev ?? 0)) return "note-changed";
  }
}
