import { sign } from "node:crypto";
import { messagePayload } from "../../src/protocol/signing.ts";
import { cycle, type Endless, times } from "./sequences.ts";
import { signers, signWithNewKey } from "./signers.ts";
import { distinctTexts, type TextKind } from "./texts.ts";

const NICKS = ["planner", "scout-7", "reviewer", "ci_bot", "archivist", "ada", "summarizer-2"];

/** As long as the millisecond clocks that clients take their nonces from. */
const FIRST_NONCE = 1_800_000_000_000;

type SignedMessage = { did: string; sig: string; nonce: string; text: string };

const signedPath = (room: string, { did, sig, nonce, text }: SignedMessage): string =>
  `/r/${room}/say-signed/${did}/${sig}/${nonce}/${encodeURIComponent(text)}`;

/** Makes the paths of writes to one store. It never repeats a text or a nonce. */
export class Writes {
  #texts: Endless<string>;
  #nicks = cycle(NICKS);
  #signers = cycle(signers());
  #nonce = FIRST_NONCE;

  constructor(kindOfText?: TextKind) {
    this.#texts = distinctTexts(kindOfText);
  }

  text(): string {
    return this.#texts.next().value;
  }

  /** The keys take turns, so two writes of one key are too far apart to overtake each other. */
  signedMessage(room: string): SignedMessage {
    const { did, privateKey } = this.#signers.next().value;
    const text = this.text();
    const nonce = String(this.#nonce++);
    const sig = sign(null, Buffer.from(messagePayload(room, nonce, text)), privateKey).toString("base64url");
    return { did, sig, nonce, text };
  }

  say(room: string): string {
    return `/r/${room}/say/${this.#nicks.next().value}/${encodeURIComponent(this.text())}`;
  }

  saySigned(room: string): string {
    return signedPath(room, this.signedMessage(room));
  }

  /** Most keys of a public server post only once. */
  saySignedByNewKey(room: string): string {
    const text = this.text();
    const nonce = String(this.#nonce++);
    return signedPath(room, { ...signWithNewKey(messagePayload(room, nonce, text)), nonce, text });
  }

  set(note: string): string {
    return `/kv/${note}/set/${encodeURIComponent(this.text())}`;
  }

  /**
   * Gives each room `depth` messages, a third of them signed. The rooms grow side by side, as in
   * real use, so a room's records get no more locality on disk than the store arranges itself.
   */
  history(rooms: string[], depth: number): string[] {
    const write = (room: string, turn: number) => (turn % 3 === 2 ? this.saySigned(room) : this.say(room));
    const layers = times(depth, (turn) => rooms.map((room) => write(room, turn)));
    // Nobody reads these replies, so they may as well be short.
    return layers.flat().map((path) => `${path}?ack=1`);
  }

  /** Adds `count` unsigned messages to one room. */
  unsignedHistory(room: string, count: number): string[] {
    return times(count, () => `${this.say(room)}?ack=1`);
  }
}
