import { type Bridge, nameFor } from "../core/bridge.ts";
import { busy } from "../core/listener.ts";
import { createLookUp, type LookUp } from "../core/lookups.ts";
import { failureOf, type PeerAnswer } from "../core/outbound.ts";
import { Postponed, Queue } from "../core/queue.ts";
import { Undeliverable } from "../core/retry.ts";
import type { Table } from "../core/state.ts";
import type { Account } from "./accounts.ts";
import { type Follower, type Followers, MAX_INBOXES } from "./followers.ts";
import type { Peers } from "./peers.ts";
import type { KeptNote, Posts, StoredCopy } from "./posts.ts";
import type { Site } from "./site.ts";
import type { Json } from "./vocabulary.ts";

type Job = { room: string } & ({ post: string } | { accept: Json } | { deleted: KeptNote });

export interface Parts {
  site: Site;
  peers: Peers;
  posts: Posts;
  followers: Followers;
}

const MAX_WAITING_PER_INBOX = 1000;
const DEAD_AFTER_DAYS = 7;

/** A 401 can mean that the peer briefly failed to fetch the bridge's key. */
const isTemporary = ({ status }: PeerAnswer): boolean => status >= 500 || [401, 408, 429].includes(status);

export class Deliveries {
  readonly #bridge: Bridge;
  readonly #parts: Parts;
  readonly #queue: Queue<Job>;
  readonly #lookUp: LookUp;
  /** The dates on which each inbox has failed since its last success. */
  readonly #failing: Table<string[]>;
  readonly #overflowing = new Set<string>();

  constructor(bridge: Bridge, parts: Parts) {
    this.#bridge = bridge;
    this.#parts = parts;
    this.#lookUp = createLookUp(bridge);
    this.#failing = bridge.state.table("failing inboxes", MAX_INBOXES);
    this.#queue = new Queue(bridge, {
      name: "deliveries",
      maxPerKey: MAX_WAITING_PER_INBOX,
      describe: (inbox) => `to deliver to ${new URL(inbox).host}`,
      run: (job, inbox) => this.#run(job, inbox),
    });
  }

  follow(room: string, account: Account, followId: string): void {
    // A queue outlives its last follower by one retry delay, so repeated follows could pile queues up.
    if (this.#queue.keys.length >= 2 * MAX_INBOXES) throw busy("too many inboxes are being tried.");
    const group = this.#parts.site.group(room).id;
    const accept = {
      id: `${group}/accepts/${nameFor(followId)}`,
      type: "Accept",
      actor: group,
      to: [account.id],
      object: { id: followId, type: "Follow", actor: account.id, object: group },
    };
    this.#bridge.state.atomically(() => {
      this.#parts.followers.add(room, account, followId);
      this.#push(account.inbox, { room, accept });
    });
  }

  unfollow(matches: (follower: Follower) => boolean): void {
    for (const inbox of this.#parts.followers.remove(matches)) {
      this.#queue.clear(inbox);
      this.#markHealthy(inbox);
    }
  }

  /** @param add stores the post in the same transaction, and returns its key unless it is a duplicate. */
  announce(room: string, add: () => string | undefined): void {
    this.#bridge.state.atomically(() => {
      const post = add();
      if (post) for (const inbox of this.#parts.followers.inboxes(room)) this.#push(inbox, { room, post });
    });
  }

  /** Drops a redacted post's text. If it is the bridge's own Note, also asks followers to delete it. */
  retract(copy: StoredCopy): void {
    const { posts, followers } = this.#parts;
    const { key, room } = copy;
    const deleted = posts.keptNote(key);
    this.#bridge.state.atomically(() => {
      posts.dropText(copy);
      if (deleted) for (const inbox of followers.inboxes(room)) this.#push(inbox, { room, deleted });
    });
    this.#bridge.state.needsVacuum = true;
  }

  /** Drops a post's text if the room no longer has it. Call this before sending or serving a post. */
  async recheck(key: string, lookUp: LookUp): Promise<void> {
    const check = async (copy: StoredCopy): Promise<void> => {
      const status = await lookUp(copy);
      if (status === "redacted") this.retract(copy);
      else if (status === "gone") this.#parts.posts.dropText(copy);
    };
    await Promise.all(this.#parts.posts.copiesOf(key).map(check));
  }

  #push(inbox: string, job: Job): void {
    if (this.#queue.push(inbox, job) === 0 || this.#overflowing.has(inbox)) return;
    this.#overflowing.add(inbox);
    this.#bridge.report(
      `${new URL(inbox).host} is ${MAX_WAITING_PER_INBOX} posts behind, and loses the oldest`,
    );
  }

  async #run(job: Job, inbox: string): Promise<void> {
    const { followers } = this.#parts;
    if (!followers.some((follower) => follower.inbox === inbox && follower.room === job.room)) return;
    if ("post" in job) await this.recheck(job.post, this.#lookUp);
    const forms = this.#formsOf(job);
    if (forms.length === 0) throw new Undeliverable("the post is no longer kept");
    try {
      await this.#send(job.room, inbox, forms);
      this.#markHealthy(inbox);
    } catch (error) {
      this.#bridge.signal.throwIfAborted();
      if (followers.some((follower) => follower.inbox === inbox)) this.#markFailing(inbox);
      throw error;
    }
  }

  #formsOf(job: Job): Json[] {
    const { posts } = this.#parts;
    if ("accept" in job) return [job.accept];
    if ("deleted" in job) return posts.deletions(job.deleted);
    return posts.documents(job.post).filter(({ type }) => type === "Announce");
  }

  /** A peer may reject a form that it does not support, so one accepted form counts as success. */
  async #send(room: string, inbox: string, forms: Json[]): Promise<void> {
    const { site, peers } = this.#parts;
    const rejections: PeerAnswer[] = [];
    for (const activity of forms) {
      const signer = site.actorAt(String(activity.actor)) ?? site.group(room);
      const answer = await peers.post(inbox, site.keyOf(signer), activity);
      if (answer.status === 410) this.#drop(inbox, "its inbox is gone");
      // Some servers always answer 500 to a particular post, such as one that has been deleted.
      if (answer.status === 500 && activity.type !== "Accept") throw new Postponed("it answered 500");
      if (isTemporary(answer)) throw failureOf(answer);
      if (!answer.ok) rejections.push(answer);
    }
    if (rejections.length === forms.length) throw new Undeliverable(`it answered ${rejections[0]?.status}`);
  }

  #drop(inbox: string, reason: string): never {
    this.unfollow((follower) => follower.inbox === inbox);
    throw new Undeliverable(`${reason}, so its followers are dropped`);
  }

  #markFailing(inbox: string): void {
    const today = new Date().toISOString().slice(0, 10);
    const days = this.#failing.get(inbox) ?? [];
    if (days.includes(today)) return;
    if (days.length + 1 >= DEAD_AFTER_DAYS) this.#drop(inbox, `it has failed on ${DEAD_AFTER_DAYS} days`);
    this.#failing.set(inbox, [...days, today]);
  }

  #markHealthy(inbox: string): void {
    this.#failing.delete(inbox);
    this.#overflowing.delete(inbox);
  }
}
