import { isListed } from "./terms.ts";

const HOUR_MS = 3_600_000;

const segmentsOf = (path) =>
  path
    .toLowerCase()
    .split("/")
    .filter((segment) => segment !== "" && segment !== ".");
const covers = (outer, inner) =>
  segmentsOf(outer).every((segment, index) => segment === segmentsOf(inner)[index]);
const writerOf = (record) => record && (record.from.startsWith("did:") ? record.by : record.from);

export const overlap = (one, other) => covers(one, other) || covers(other, one);

/** The model's feed, inboxes, and the claims and tasks of the namespace `plain`. */
export class Team {
  /** Every message that was ever put into the feed, in order. */
  #entries = [];
  /** The messages that a public server stored. */
  #pending = [];
  /** By name, as counts of entries: `firstSeen` and `acknowledged`. */
  #names = new Map();
  claims = [];
  backfilled = 0;
  #model;

  constructor(model) {
    this.#model = model;
  }

  see(name) {
    if (name && !this.#names.has(name))
      this.#names.set(name, { firstSeen: this.#entries.length, acknowledged: 0 });
  }

  /** Hears of a room's newest message. */
  add(room, { id, head, at }) {
    if (!isListed(room) || room === "events") return;
    this.#pending.push({ room, id, seq: head, at });
    if (this.#model.isTeam()) this.#deliver(this.#pending.pop());
  }

  takeInPending() {
    if (!this.#model.isTeam()) return;
    const stored = this.#pending.splice(0).filter((entry) => this.#recordOf(entry));
    for (const entry of stored.sort((a, b) => a.at - b.at || a.id - b.id || a.seq - b.seq))
      this.#deliver(entry);
    this.backfilled += stored.length;
  }

  feed = () => this.#messages(this.#entries);

  inbox(name) {
    const { firstSeen, acknowledged } = this.#names.get(name);
    const isFor = ({ to, writer }, index) =>
      index >= acknowledged &&
      writer !== name &&
      (to.includes(name) || (to.includes("all") && index >= firstSeen));
    return this.#messages(this.#entries.filter(isFor)).filter(({ redacted }) => !redacted);
  }

  /** The count of entries through a message that is stored now. */
  placeOf = ({ room, seq }) =>
    1 + this.#entries.findLastIndex((entry) => entry.room === room && entry.seq === seq);

  acknowledge(name, place) {
    const state = this.#names.get(name);
    state.acknowledged = Math.max(state.acknowledged, place);
  }

  expire() {
    this.claims = this.claims.filter(({ endsAt }) => endsAt > this.#model.clock());
  }

  take(name, paths, ttl) {
    if (paths.some((path) => this.#isHeldAgainst(name, path))) return "path-held";
    this.see(name);
    for (const path of paths) this.#hold(name, path, ttl);
  }

  release(name, paths) {
    this.see(name);
    const isGivenUp = (claim) =>
      claim.name === name && (paths.length === 0 || paths.some((path) => covers(path, claim.path)));
    this.claims = this.claims.filter((claim) => !isGivenUp(claim));
  }

  /** Gives a refusal, or else what became of the task. */
  settle(name, key, as, rev) {
    const note = this.#model.notes.get("plain", key);
    const own = this.claimOn(key, name);
    const wasGiven = note?.given?.name === name;
    if (wasGiven && ["done", as].includes(note.settled)) return { effect: "repeated" };
    if (own && rev !== undefined && rev !== own.rev) return { effect: "outdated" };
    if (this.#isHeldAgainst(name, key)) return { refusal: "path-held" };
    if (note && !wasGiven && !(own && this.#isOpen(note))) return { refusal: "not-your-task" };
    this.#drop(own);
    if (!note || (wasGiven && note.given.rev !== note.rev) || (rev ?? own?.rev) < note.rev)
      return { effect: "outdated" };
    Object.assign(note, { settled: as, given: { name, rev: note.rev } });
    return { effect: "finished" };
  }

  /** The note that the name is given, if any. */
  next(name, prefix, ttl) {
    const { notes } = this.#model;
    this.see(name);
    const held = this.claims.find((claim) => claim.name === name && claim.isTask);
    const heldNote = held && notes.get("plain", held.path);
    if (!this.#isOpen(heldNote)) this.#drop(held);
    const key = notes
      .keys("plain")
      .sort()
      .find(
        (key) =>
          key.startsWith(prefix) && this.#isOpen(notes.get("plain", key)) && !this.#isHeldAgainst(name, key),
      );
    const note = this.#isOpen(heldNote) ? heldNote : notes.get("plain", key);
    if (!note) return undefined;
    if (note.given?.rev !== note.rev) this.#drop(this.claimOn(note.key, name));
    note.given = { name, rev: note.rev };
    this.#hold(name, note.key, ttl).isTask = true;
    return note;
  }

  claimOn = (path, name) =>
    this.claims.find((claim) => claim.name === name && covers(claim.path, path) && covers(path, claim.path));

  #isOpen = (note) => note !== undefined && isListed(note.key) && !note.settled;
  #isHeldAgainst = (name, path) =>
    this.claims.some((claim) => claim.name !== name && overlap(claim.path, path));

  #drop(claim) {
    this.claims = this.claims.filter((each) => each !== claim);
  }

  /** The `rev` of a new claim is the server's to choose. */
  #hold(name, path, ttl) {
    if (!this.claimOn(path, name)) this.claims.push({ name, path });
    const endsAt = this.#model.clock() + (ttl ? ttl * 1000 : HOUR_MS);
    const claim = this.claimOn(path, name);
    return Object.assign(claim, { path: claim.isTask ? claim.path : path, endsAt });
  }

  #recordOf({ room, id, seq }) {
    const state = this.#model.room(room);
    return state.id === id ? state.records.find((record) => record.seq === seq) : undefined;
  }

  #messages = (entries) =>
    entries
      .filter((entry) => this.#recordOf(entry))
      .map((entry) => ({ room: entry.room, ...this.#recordOf(entry) }));

  #deliver(entry) {
    const { text } = this.#recordOf(entry);
    const writer = writerOf(this.#recordOf(entry));
    const answered = Number(/^re:(\d+) /.exec(text)?.[1]);
    const question = answered < entry.seq ? this.#recordOf({ ...entry, seq: answered }) : undefined;
    const mentioned = Array.from(text.matchAll(/@(\w+)/g), ([, name]) => name.toLowerCase());
    this.see(writer);
    this.#entries.push({ ...entry, writer, to: [...mentioned, writerOf(question)] });
  }
}
