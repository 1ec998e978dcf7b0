import { atLeast, atMost, type CheckedRow, figure, timesAtMost } from "../harness/checks.ts";
import { itemAt } from "../harness/lookup.ts";
import { makeTempDirectory } from "../harness/resources.ts";
import { type Contender, medianRatio, percentile } from "../harness/rounds.ts";
import { type ServerSettings, startTechnocore } from "../harness/servers.ts";
import { type Connection, withConnections } from "../load/connection.ts";
import { sendAll } from "../load/send.ts";
import { medianTime, repeatFor, requestLatency, time, timedOperation } from "../load/timing.ts";
import { advancingLoad } from "../load/wrk.ts";
import { roomNames } from "../traffic/names.ts";
import { cycle, inTurn, times } from "../traffic/sequences.ts";
import { Writes } from "../traffic/writes.ts";
import { NAMES, RARE_WORD, serveTeam, TEAM_PROFILE } from "./store.ts";

const json = async <Shape>(url: string): Promise<Shape> => (await fetch(url)).json() as Promise<Shape>;

function againstTenth(id: string, work: string, contenderOn: (url: string) => Contender): CheckedRow {
  return {
    id: `team-${id}`,
    work: `${work}, against a tenth of the store`,
    checks: [timesAtMost("large", "small", 1.5)],
    setUp: async ({ scale, profileDir }) => ({
      large: contenderOn((await serveTeam(scale, profileDir)).url),
      small: contenderOn((await serveTeam(scale / 10)).url),
    }),
  };
}

function forEachName(path: (name: string) => string, expected: string): (url: string) => Contender {
  return (url) => {
    const names = cycle(NAMES);
    return requestLatency(url, () => path(names.next().value), expected);
  };
}

/** The median of what `step` times. It undoes its write afterwards, so that the store keeps its size. */
function timeAndUndo(
  url: string,
  step: (name: string, connection: Connection) => Promise<number>,
): Contender {
  const names = cycle(NAMES);
  return (seconds) =>
    withConnections(url, 1, ([connection]) =>
      medianTime(() => step(names.next().value, connection))(seconds),
    );
}

const takingPaths = (url: string): Contender =>
  timeAndUndo(url, async (name, connection) => {
    const paths = `${name}?path=lib/${name}/a.ts&path=lib/${name}/b.ts`;
    const elapsedMs = await time(() => connection.send(`/claims/files/take/${paths}`));
    await connection.send(`/claims/files/release/${paths}`);
    return elapsedMs;
  });

const takingTasks = (url: string): Contender =>
  timeAndUndo(url, async (name, connection) => {
    const { task } = JSON.parse(await connection.send(`/claims/todo/next/${name}?format=json`));
    const elapsedMs = await time(() => connection.send(`/claims/todo/next/${name}?done=${task.key}`));
    await connection.send(`/kv/todo/${task.key}/set/again`);
    return elapsedMs;
  });

async function writingTo(rooms: string[], settings: ServerSettings, profileDir?: string): Promise<Contender> {
  const { url } = await startTechnocore({ root: makeTempDirectory(), settings, profileDir });
  const writes = new Writes();
  await sendAll(url, writes.history(rooms, 20));
  // As in the generated store, every fourth message mentions someone.
  const mentions = cycle(NAMES.flatMap((name) => [`%20%40${name}`, "", "", ""]));
  return advancingLoad(
    url,
    inTurn(rooms, (room) => writes.say(room) + mentions.next().value),
  );
}

function writeRate(roomCount: number, work: string): CheckedRow {
  const rooms = roomNames(roomCount);
  return {
    id: `team-write-${roomCount}`,
    work: `synced writes to ${work}, a quarter with a mention`,
    checks: [atLeast("team", 0.8, "of `public`", (rounds) => medianRatio(rounds, "team", "public"))],
    setUp: async ({ profileDir }) => ({
      team: await writingTo(rooms, TEAM_PROFILE, profileDir),
      public: await writingTo(rooms, {}),
    }),
  };
}

/** A client cannot see the moment of a commit, so the time includes the write and its sync. */
function mentioning(url: string, turn: () => number): Contender {
  return (seconds) =>
    withConnections(url, NAMES.length + 1, async ([writer, ...readers]) => {
      // Each reader starts from the end of the feed, and goes on from its last reply.
      const { cursor } = await json<{ cursor: string }>(`${url}/feed?limit=1&format=json`);
      const wait = (index: number, since: string): Promise<string> =>
        itemAt(readers, index).send(`/inbox/${NAMES[index]}?since=${since}&wait=50&format=json`);
      const replies = times(NAMES.length, (index) => wait(index, cursor));
      const timesMs = await repeatFor(seconds, async () => {
        const index = turn() % NAMES.length;
        const written = writer.send(`/r/room-0/say/person/%40${NAMES[index]}%20ping?ack=1`);
        const elapsedMs = await time(() => replies[index]);
        replies[index] = wait(index, JSON.parse(await itemAt(replies, index)).cursor);
        await written;
        return elapsedMs;
      });
      for (const reply of replies) reply.catch(() => {});
      return { value: percentile(timesMs, 0.99) };
    });
}

async function searchAll(url: string, word: string): Promise<void> {
  for (let before = ""; ; ) {
    const page = await json<{ messages: unknown[]; older?: string }>(
      `${url}/feed?q=${word}&format=json${before}`,
    );
    if (page.messages.length > 0) return;
    if (!page.older) throw new Error(`the search did not find ${word}`);
    before = `&before=${page.older}`;
  }
}

export const SPEED_ROWS: CheckedRow[] = [
  againstTenth(
    "inbox",
    "`/inbox`",
    forEachName((name) => `/inbox/${name}`, "next:"),
  ),
  againstTenth(
    "start",
    "`/start`",
    forEachName((name) => `/start/${name}`, "unread"),
  ),
  againstTenth("feed", "a page of `/feed`", (url) => requestLatency(url, () => "/feed", "older:")),
  againstTenth("take", "taking two paths", takingPaths),
  againstTenth("task", "finishing a task and taking the next", takingTasks),
  writeRate(1, "one room"),
  writeRate(1000, "1,000 rooms"),
  {
    id: "team-search-common",
    work: "the first page of a search of all rooms, for a common word",
    checks: [atMost("ours", 100, "ms")],
    setUp: async ({ scale, profileDir }) => ({
      ours: requestLatency((await serveTeam(scale, profileDir)).url, () => "/feed?q=deploy", "deploy"),
    }),
  },
  {
    id: "team-search-rare",
    work: "a search of all messages and bodies",
    checks: [
      (rounds) => {
        const verdict = atMost("ours", 1000, "ms")(rounds);
        const first = `${figure(itemAt(rounds, 0).first ?? 0)} ms for the first after a start`;
        return { ...verdict, measured: `${verdict.measured} (${first})` };
      },
    ],
    async setUp({ scale, profileDir }) {
      const { url } = await serveTeam(scale, profileDir);
      const first = await time(() => searchAll(url, RARE_WORD));
      const ours = timedOperation(() => searchAll(url, RARE_WORD));
      return { ours: async (seconds) => ({ ...(await ours(seconds)), details: { first } }) };
    },
  },
  {
    id: "team-mention",
    work: "from sending a mention to the reply of its inbox, among 200 that wait",
    checks: [atMost("ours", 5, "ms p99")],
    async setUp({ scale, profileDir }) {
      let turn = 0;
      return { ours: mentioning((await serveTeam(scale, profileDir)).url, () => turn++) };
    },
  },
];
