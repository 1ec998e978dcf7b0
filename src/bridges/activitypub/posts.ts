import type { Message } from "../../client/internal.ts";
import { isDid } from "../../protocol/did.ts";
import { type Bridge, nameFor } from "../core/bridge.ts";
import type { Copy } from "../core/redactions.ts";
import type { Delivery } from "../core/relay.ts";
import type { Table } from "../core/state.ts";
import { paragraph } from "./html.ts";
import type { Site } from "./site.ts";
import { type Json, PUBLIC } from "./vocabulary.ts";

interface Published {
  room: string;
  /** Dropped once the room is seen to have lost it. */
  message?: Pick<Message, "seq" | "ts" | "from" | "text">;
}

/** Another server's post, with the `Create` that brought it. */
export interface ForeignPost {
  id: string;
  create: Json;
}

/** A Note whose text the bridge still holds. */
export interface KeptNote extends Copy {
  key: string;
  from: string;
}

type Forwarded = ForeignPost & { room: string };

const MAX_NOTES = 10_000;
const MAX_FORWARDED = 1000;
const OUTBOX_LENGTH = 20;

/**
 * What the groups have announced, by a key: the id of a Note of the bridge's own, or for another
 * server's post an id under the group's.
 */
export class Posts {
  readonly #bridge: Bridge;
  readonly #site: Site;
  readonly #notes: Table<Published>;
  readonly #forwarded: Table<Forwarded>;

  constructor(bridge: Bridge, site: Site) {
    this.#bridge = bridge;
    this.#site = site;
    this.#notes = bridge.state.table("notes", MAX_NOTES);
    this.#forwarded = bridge.state.table("forwarded", MAX_FORWARDED);
  }

  /** @returns its key, or `undefined` if it is a repeat. */
  addMessage({ room, epoch, message: { seq, ts, from, text } }: Delivery): string | undefined {
    const key = `${this.#site.group(room).id}/e${epoch}/${seq}`;
    if (this.#notes.get(key)) return undefined;
    this.#notes.set(key, { room, message: { seq, ts, from, text } });
    this.#outbox(room).set(key, this.#announce(room, `${key}/boost`, key));
    return key;
  }

  /** @returns its key, or `undefined` if it is a repeat. */
  addForeign(room: string, { id, create }: ForeignPost): string | undefined {
    const key = `${this.#site.group(room).id}/forwarded/${nameFor(id)}`;
    if (this.#forwarded.get(key)) return undefined;
    this.#forwarded.set(key, { room, id, create });
    this.#outbox(room).set(key, this.#announce(room, `${key}/boost`, id));
    return key;
  }

  /** The newest first. They hold no text, so a redaction need not reach them. */
  recent(room: string): Json[] {
    return this.#outbox(room).values().reverse();
  }

  /** All that has an id under a post's key. A post that is no longer kept has nothing. */
  documents(key: string): Json[] {
    const foreign = this.#forwarded.get(key);
    if (foreign) return this.#announcements(foreign.room, key, foreign.id, foreign.create);
    const { room, message } = this.#notes.get(key) ?? {};
    if (!room || !message) return [];
    const { from, text, ts } = message;
    const [author, group] = [this.#site.person(from).id, this.#site.group(room).id];
    const common = { to: [PUBLIC], cc: [group], audience: group, published: ts };
    const content = paragraph(isDid(from) ? text : `~${from}: ${text}`);
    const note = { id: key, type: "Note", attributedTo: author, ...common, content, mediaType: "text/html" };
    const create = { id: `${key}/create`, type: "Create", actor: author, ...common, object: note };
    return [note, create, ...this.#announcements(room, key, key, create)];
  }

  /** The key under which an id stands. */
  keyOf(id: string): string {
    return id.replace(/\/(create|announce|boost)$/, "");
  }

  /** What a GET of this id shows. */
  find(id: string): Json | "gone" | undefined {
    const key = this.keyOf(id);
    // Another server's text is for that server to show, or to take down.
    if (id === `${key}/announce` && this.#forwarded.get(key)) return undefined;
    const published = this.#notes.get(key);
    return published && !published.message ? "gone" : this.documents(key).find((each) => each.id === id);
  }

  keptNote(key: string): KeptNote | undefined {
    return keptNoteOf(key, this.#notes.get(key));
  }

  keptNotes(): KeptNote[] {
    return this.#notes.entries().flatMap(([key, published]) => keptNoteOf(key, published) ?? []);
  }

  dropText({ key, room }: KeptNote): void {
    this.#notes.set(key, { room });
    this.#outbox(room).delete(key);
  }

  /** Lemmy takes a `Delete` that the group announces, and Mastodon one that comes from the author. */
  deletions({ key, room, from }: KeptNote): Json[] {
    const [actor, group] = [this.#site.person(from).id, this.#site.group(room).id];
    const audience = { to: [PUBLIC], cc: [group], audience: group };
    const deletion = { id: `${key}/delete`, type: "Delete", actor, ...audience, object: key };
    return [this.#announce(room, `${key}/delete/announce`, deletion), deletion];
  }

  /**
   * FEP-1b12 has a group announce the `Create`, which is the only form that Lemmy takes. Mastodon shows
   * the announcement of the post itself, as a boost. So both are sent, as Lemmy sends both.
   */
  #announcements(room: string, key: string, id: string, create: Json): Json[] {
    return [this.#announce(room, `${key}/announce`, create), this.#announce(room, `${key}/boost`, id)];
  }

  #announce(room: string, id: string, object: Json | string): Json {
    const actor = this.#site.group(room).id;
    return { id, type: "Announce", actor, to: [PUBLIC], cc: [`${actor}/followers`], audience: actor, object };
  }

  #outbox(room: string): Table<Json> {
    return this.#bridge.state.table(`outbox ${room}`, OUTBOX_LENGTH);
  }
}

function keptNoteOf(key: string, published: Published | undefined): KeptNote | undefined {
  if (!published?.message) return undefined;
  const { seq, ts, from } = published.message;
  return { key, room: published.room, seq, ts, from };
}
