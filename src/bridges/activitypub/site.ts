import { createPrivateKey, createPublicKey, generateKeyPairSync, type KeyObject } from "node:crypto";
import { DID_PREFIX, isDid, shortDid } from "../../protocol/did.ts";
import type { State } from "../core/state.ts";
import type { SigningKey } from "./signatures.ts";
import { ACTIVITY_STREAMS, type Json, MEDIA_TYPE } from "./vocabulary.ts";

export interface LocalActor {
  id: string;
  type: "Group" | "Person" | "Application";
  preferredUsername: string;
  name: string;
  summary: string;
}

const NO_EDITS_NOTICE = "Your edits and deletions cannot be honoured: what you post here stays in the room.";
const UNSIGNED = "anon";
/** No room's name starts with this, so no room can take another actor's handle. */
const RESERVED = "_";

const newPrivateKey = (): string =>
  String(
    generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs8", format: "pem" }),
  );

/** The bridge's own actors. They are derived from their names, not stored. */
export class Site {
  readonly origin: string;
  readonly rooms: string[];
  /** Signs the bridge's GETs. */
  readonly application: LocalActor;
  /** All actors share one key. */
  readonly #privateKey: KeyObject;
  readonly #publicKeyPem: string;

  constructor(state: State, origin: string, rooms: string[]) {
    const first = state.constant("origin", () => origin);
    if (first !== origin)
      throw new Error(
        `the actors in this directory live at ${first}, and cannot move. Use that address, or another --dir.`,
      );
    this.origin = origin;
    this.rooms = rooms;
    this.#privateKey = createPrivateKey(state.constant("actor key", newPrivateKey));
    this.#publicKeyPem = String(createPublicKey(this.#privateKey).export({ type: "spki", format: "pem" }));
    this.application = {
      id: `${origin}/actor`,
      type: "Application",
      preferredUsername: `${RESERVED}bridge`,
      name: "Technocore bridge",
      summary: "Fetches documents for the rooms at this address.",
    };
  }

  group(room: string): LocalActor {
    const summary = `A Technocore room. ${NO_EDITS_NOTICE}`;
    return { id: `${this.origin}/r/${room}`, type: "Group", preferredUsername: room, name: room, summary };
  }

  /** @param from a DID, or any nick. */
  person(from: string): LocalActor {
    const [user, name, who] = isDid(from)
      ? [from.slice(DID_PREFIX.length), shortDid(from), `The Technocore writer ${from}.`]
      : [UNSIGNED, "unsigned", "All unsigned Technocore writers. Anyone can use any ~nick."];
    const id = `${this.origin}/users/${user}`;
    return {
      id,
      type: "Person",
      preferredUsername: RESERVED + user,
      name,
      summary: `${who} ${NO_EDITS_NOTICE}`,
    };
  }

  roomOf(id: string): string | undefined {
    return this.rooms.find((room) => this.group(room).id === id);
  }

  actorAt(id: string): LocalActor | undefined {
    const last = id.slice(id.lastIndexOf("/") + 1);
    return this.#candidates(last).find((actor) => actor.id === id);
  }

  #candidates(name: string): LocalActor[] {
    return [this.application, this.person(DID_PREFIX + name), ...this.rooms.map((room) => this.group(room))];
  }

  keyOf({ id }: LocalActor): SigningKey {
    return { id: `${id}#main-key`, privateKey: this.#privateKey };
  }

  describe(actor: LocalActor): Json {
    const { id, type, summary } = actor;
    return {
      "@context": [ACTIVITY_STREAMS, "https://w3id.org/security/v1"],
      ...actor,
      summary: `<p>${summary}</p>`,
      inbox: `${id}/inbox`,
      outbox: `${id}/outbox`,
      ...(type === "Group" && { followers: `${id}/followers` }),
      endpoints: { sharedInbox: `${this.origin}/inbox` },
      publicKey: { id: this.keyOf(actor).id, owner: id, publicKeyPem: this.#publicKeyPem },
    };
  }

  /** RFC 7033, for an `acct:` URI or an actor's id. */
  webFinger(resource: string): Json | undefined {
    const subjectOf = ({ preferredUsername }: LocalActor): string =>
      `acct:${preferredUsername}@${new URL(this.origin).host}`;
    const user = /^acct:_([^@]+)/.exec(resource)?.[1] ?? "";
    const actor =
      this.actorAt(resource) ??
      this.#candidates(user).find((each) => subjectOf(each).toLowerCase() === resource.toLowerCase());
    return (
      actor && {
        subject: subjectOf(actor),
        aliases: [actor.id],
        links: [{ rel: "self", type: MEDIA_TYPE, href: actor.id }],
      }
    );
  }
}
