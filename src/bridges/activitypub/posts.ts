import type { Message } from "../../client/internal.ts";
import { shorten, sweepSingleLine } from "../../protocol/text.ts";
import { nameFor } from "../core/bridge.ts";
import type { Copy } from "../core/redactions.ts";
import { textWithNick } from "../core/relay.ts";
import type { State, Table } from "../core/state.ts";
import { htmlOf } from "./html.ts";
import type { Site } from "./site.ts";
import { type Json, PUBLIC } from "./vocabulary.ts";

interface Published {
  room: string;
  /** Removed once the message is found to be redacted or gone. */
  message?: Pick<Message, "seq" | "ts" | "from" | "text">;
}

export interface ForeignPost {
  id: string;
  create: Json;
}

/** A message whose text the bridge stores under `key`. */
export type StoredCopy = Copy & { key: string };
export type KeptNote = StoredCopy & { from: string };

/** `seqs` are the messages that hold the post's text. Older state files lack them. */
type Forwarded = ForeignPost & { room: string; seqs?: number[] };

const MAX_NOTES = 10_000;
const MAX_FORWARDED = 1000;
const OUTBOX_LENGTH = 20;
const MAX_TITLE_CHARS = 100;

/**
 * The posts that the groups have announced. A post's key is its Note's id or, for a post from another server,
 * a URL under the group's id.
 */
export class Posts {
  readonly #state: State;
  readonly #site: Site;
  readonly #notes: Table<Published>;
  readonly #forwarded: Table<Forwarded>;

  constructor(state: State, site: Site) {
    this.#state = state;
    this.#site = site;
    this.#notes = state.table("notes", MAX_NOTES);
    this.#forwarded = state.table("forwarded", MAX_FORWARDED);
  }

  /** @returns its key, or `undefined` if it is a repeat. */
  addMessage(room: string, epoch: number, { seq, ts, from, text }: Message): string | undefined {
    const key = `${this.#site.group(room).id}/e${epoch}/${seq}`;
    if (this.#notes.get(key)) return undefined;
    this.#notes.set(key, { room, message: { seq, ts, from, text } });
    this.#outbox(room).set(key, this.#announce(room, `${key}/boost`, key));
    return key;
  }

  addForeign(room: string, { id, create }: ForeignPost, seqs: number[]): string | undefined {
    const key = `${this.#site.group(room).id}/forwarded/${nameFor(id)}`;
    if (this.#forwarded.get(key)) return undefined;
    this.#forwarded.set(key, { room, id, create, seqs });
    this.#outbox(room).set(key, this.#announce(room, `${key}/boost`, id));
    return key;
  }

  /** The latest announcements, newest first. They hold only ids, no text. */
  recent(room: string): Json[] {
    return this.#outbox(room).values().reverse();
  }

  /** A post and the activities that wrap it, or nothing if the post is no longer stored. */
  documents(key: string): Json[] {
    const foreign = this.#forwarded.get(key);
    if (foreign) return this.#announcements(foreign.room, key, foreign.id, foreign.create);
    const { room, message } = this.#notes.get(key) ?? {};
    if (!room || !message) return [];
    const { from, ts } = message;
    const author = this.#site.person(from).id;
    const common = { ...this.#addressing(room), published: ts };
    const text = textWithNick(message).trimStart();
    const content = htmlOf(text);
    const note = { id: key, type: "Note", attributedTo: author, ...common, content, mediaType: "text/html" };
    // Lemmy takes a created Note for a comment, and needs a Page with a title to start a thread (FEP-1b12).
    // Mastodon would show only the title of a Page, but it ignores the `Create` and fetches the Note.
    const page = {
      ...note,
      type: "Page",
      name: shorten(sweepSingleLine(text.split("\n", 1).join()), MAX_TITLE_CHARS),
    };
    const create = { id: `${key}/create`, type: "Create", actor: author, ...common, object: page };
    return [note, create, ...this.#announcements(room, key, key, create)];
  }

  keyOf(id: string): string {
    return id.replace(/\/(create|announce|boost)$/, "");
  }

  find(id: string): Json | "gone" | undefined {
    const key = this.keyOf(id);
    // Never serve another server's text, which that server may since have deleted.
    if (id === `${key}/announce` && this.#forwarded.get(key)) return undefined;
    const published = this.#notes.get(key);
    return published && !published.message ? "gone" : this.documents(key).find((each) => each.id === id);
  }

  keptNote(key: string): KeptNote | undefined {
    return keptNoteOf(key, this.#notes.get(key));
  }

  /** The messages that hold a post's text. */
  copiesOf(key: string): StoredCopy[] {
    const note = this.keptNote(key);
    return note ? [note] : forwardedCopies(key, this.#forwarded.get(key));
  }

  copies(): StoredCopy[] {
    const notes = this.#notes.entries().flatMap(([key, published]) => keptNoteOf(key, published) ?? []);
    return [...notes, ...this.#forwarded.entries().flatMap(([key, post]) => forwardedCopies(key, post))];
  }

  dropText({ key, room }: StoredCopy): void {
    if (this.#notes.get(key)) this.#notes.set(key, { room });
    this.#forwarded.delete(key);
    this.#outbox(room).delete(key);
  }

  /** Lemmy needs a `Delete` announced by the group, and Mastodon one from the author. */
  deletions({ key, room, from }: KeptNote): Json[] {
    const actor = this.#site.person(from).id;
    const deletion = { id: `${key}/delete`, type: "Delete", actor, ...this.#addressing(room), object: key };
    return [this.#announce(room, `${key}/delete/announce`, deletion), deletion];
  }

  /**
   * Lemmy accepts only an announced `Create` (FEP-1b12), and Mastodon shows only an announced post, as a
   * boost. So both are sent, as Lemmy itself does.
   */
  #announcements(room: string, key: string, id: string, create: Json): Json[] {
    return [this.#announce(room, `${key}/announce`, create), this.#announce(room, `${key}/boost`, id)];
  }

  #announce(room: string, id: string, object: Json | string): Json {
    const actor = this.#site.group(room).id;
    return { id, type: "Announce", actor, to: [PUBLIC], cc: [`${actor}/followers`], audience: actor, object };
  }

  #addressing(room: string): Json {
    const group = this.#site.group(room).id;
    return { to: [PUBLIC], cc: [group], audience: group };
  }

  #outbox(room: string): Table<Json> {
    return this.#state.table(`outbox ${room}`, OUTBOX_LENGTH);
  }
}

const forwardedCopies = (key: string, post: Forwarded | undefined): StoredCopy[] =>
  post?.seqs?.map((seq) => ({ key, room: post.room, seq, ts: "" })) ?? [];

function keptNoteOf(key: string, published: Published | undefined): KeptNote | undefined {
  if (!published?.message) return undefined;
  const { seq, ts, from } = published.message;
  return { key, room: published.room, seq, ts, from };
}
