import { hash } from "node:crypto";
import type { Command } from "../../src/rules/commands.ts";
import { itemAt } from "../harness/lookup.ts";
import { roomNames } from "../traffic/names.ts";
import { cycle, type Endless, seededRandom, take, times } from "../traffic/sequences.ts";
import { signers } from "../traffic/signers.ts";
import { distinctTexts } from "../traffic/texts.ts";
import {
  ASCII_ROOM,
  NON_LATIN_ROOM,
  type Shape,
  TOPIC_WORDS,
  teamNote,
  WIDE_NAMESPACE,
  wideKey,
} from "./shape.ts";

/** Texts and signatures are made once and reused. No room holds this many messages. */
const POOL_SIZE = 50_021;
const UNSIGNED_ONE_IN = 50;
const LISTED_ONE_IN = 10;
const PRIVATE_CLASSES = ["p", "p", "mb-p"];
const SIGNERS_PER_ROOM = { tiny: 2, busy: 20, full: 2000 };

/** Below the nonces of `Writes`, so that the same keys can go on writing. */
const FIRST_NONCE = 1_700_000_000_000;

/** The commands that fill a store. The rules do not verify signatures, so these are made up. */
export class Contents {
  #shape: Shape;
  #randomBelow: (bound: number) => number;
  #nonce = FIRST_NONCE;
  #dids = signers().map(({ did }) => did);
  #sigs = cycle(times(POOL_SIZE, (index) => hash("sha512", `${index}`, "base64url")));
  #texts: Endless<string>;
  #textsOfRoom: Map<string, Endless<string>>;

  constructor(shape: Shape) {
    const texts = take(distinctTexts(), POOL_SIZE);
    this.#shape = shape;
    this.#randomBelow = seededRandom(shape.seed);
    this.#texts = cycle(texts);
    this.#textsOfRoom = new Map([
      [ASCII_ROOM, cycle(texts.map((text) => text.replace(/[^ -~]/g, "-")))],
      [NON_LATIN_ROOM, distinctTexts({ nonLatin: true })],
    ]);
  }

  /** Everything but the full rooms. */
  *bulk(): Generator<Command> {
    const { seed, busyRooms, busyDepth, tinyRooms, wideKeys, teamNotes } = this.#shape;
    for (let index = 0; index < tinyRooms; index++) {
      const prefix = index % LISTED_ONE_IN === 0 ? "task" : PRIVATE_CLASSES[index % PRIVATE_CLASSES.length];
      const room = `${prefix}-${hash("sha256", `${seed} ${index}`, "hex").slice(0, 20)}`;
      if (index === 0) yield this.#set(`topic/${room}`, `all about the ${TOPIC_WORDS.rare}`);
      yield* this.messages(room, 1 + this.#randomBelow(7), SIGNERS_PER_ROOM.tiny);
    }
    for (const [index, room] of roomNames(busyRooms).entries()) {
      yield this.#set(`topic/${room}`, `${index % 4 === 0 ? TOPIC_WORDS.common : "status"} of crew ${index}`);
      yield* this.messages(room, busyDepth, SIGNERS_PER_ROOM.busy);
    }
    for (let index = 0; index < wideKeys; index++) yield this.#set(`${WIDE_NAMESPACE}/${wideKey(index)}`);
    for (let index = 0; index < teamNotes; index++) yield this.#set(teamNote(index));
  }

  *messages(room: string, count: number, signerCount: number = SIGNERS_PER_ROOM.full): Generator<Command> {
    const texts = this.#textsOfRoom.get(room) ?? this.#texts;
    const firstSigner = this.#randomBelow(this.#dids.length);
    for (let made = 0; made < count; made++) {
      const did = itemAt(this.#dids, (firstSigner + this.#randomBelow(signerCount)) % this.#dids.length);
      const isSigned = this.#randomBelow(UNSIGNED_ONE_IN) > 0 || room.startsWith("mb-");
      yield {
        kind: "say",
        room,
        text: texts.next().value,
        from: isSigned ? did : "scout-7",
        signature: isSigned ? { did, nonce: String(this.#nonce++), sig: this.#sigs.next().value } : undefined,
        client: "generator",
      };
    }
  }

  #set(note: string, value = this.#texts.next().value): Command {
    const [ns = "", key = ""] = note.split("/");
    return { kind: "set", ns, key, value };
  }
}
