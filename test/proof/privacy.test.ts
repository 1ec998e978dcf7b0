import { expect, it } from "vitest";
import { mcpHook } from "../../src/cli/actions/mcp.ts";
import { ROUTES } from "../../src/server/routes.ts";
import { TEAM_ROUTES } from "../../src/server/team/routes.ts";
import { connect } from "../support/api.ts";
import { expectOk } from "../support/expectations.ts";
import { exchange } from "../support/http.ts";
import { recordingLogger } from "../support/log.ts";
import { DAY, startScenario } from "../support/scenario.ts";
import { createSigner } from "../support/signer.ts";
import { teamOf } from "../support/team.ts";

/** In every private name, text and operator's token, so that one search finds any of them. */
const MARK = "canary";
const PRIVATE_NAMES = ["p-", "mb-p-", "p-d-", "d-p-", "e-p-"].map((classes) => classes + MARK);
const TEXT = `${MARK}-text`;
const SETTINGS = {
  adminToken: `${MARK}-admin`,
  statsToken: `${MARK}-stats`,
  debug: 3,
  maxWait: 0,
  staticCacheSeconds: 60,
};
const OPERATOR = { authorization: `Bearer ${SETTINGS.adminToken}`, "x-stats-token": SETTINGS.statsToken };
const QUERIES = [
  "",
  "format=json",
  "since=0&limit=1",
  "values=1",
  "q=c",
  "prefix=p",
  "after=a&limit=1",
  "kind=mailbox",
  "before=9",
  "ttl=x",
  "path=.",
  "bodies=1",
  "raw=1",
];

const everythingIn = ({ headers, text }) => JSON.stringify(headers) + text;
const isCacheable = ({ headers }) => headers["cache-control"] !== "no-store";

/** Private things that are also for `bob`, or held by him, and that have bodies. */
async function plantForTeam(api) {
  const { tell, take, next } = teamOf(api);
  for (const name of PRIVATE_NAMES) {
    if (!/^mb-|d-/.test(name)) await tell(`${MARK}-nick`, `@bob @all ${TEXT}`, name, { body: TEXT });
    await api.put("team", name, TEXT, { body: TEXT });
    await api.put(`${MARK}-has-only-private-keys`, name, TEXT);
    for (const reply of [
      take("bob", [TEXT], "", name),
      take("bob", [name], "", "team"),
      next("bob", {}, name),
    ])
      expectOk(await reply);
  }
}

/** A server that holds private rooms and notes, and keeps each reply that it gives. */
async function plant(profile) {
  const { lines, logger } = recordingLogger("trace");
  const { server, elapse } = await startScenario({ ...SETTINGS, profile }, { logger, mcp: mcpHook() });
  const api = connect(server);
  const signer = createSigner();
  const admin = async (action, fields) =>
    expectOk(
      await exchange(server.url, `/admin/${action}`, {
        method: "POST",
        headers: OPERATOR,
        body: JSON.stringify(fields),
      }),
    ).json;
  const { token } = await admin("create-token", { name: "agent" });
  expectOk(await api.claim(signer, `d-p-${MARK}`));
  for (const name of PRIVATE_NAMES) {
    expectOk(await api.saySigned(signer, name, 1, TEXT));
    for (const [ns, key] of [
      [name, "key"],
      ["team", name],
    ])
      await api.put(ns, key, TEXT);
    if (!name.includes("d-")) await api.put("topic", name, TEXT);
  }
  if (profile === "team") await plantForTeam(api);
  expectOk(await api.say("lobby", "hello"));
  await api.put("team", "key", "public");

  /** Calls every route that `isWanted`, with each query, for these names. */
  async function callRoutes(isWanted, names, prefix = "", headers = {}) {
    const values = {
      ...signer.message(names.room, 2, TEXT),
      nick: "bob",
      name: "bob",
      seq: 1,
      value: TEXT,
      ...names,
    };
    const replies = [];
    for (const { method, path, query = [], needs, budget } of (profile === "team"
      ? TEAM_ROUTES
      : ROUTES
    ).filter(isWanted)) {
      const queries = QUERIES.filter((each) => !each || (budget && query.includes(each.split("=")[0])));
      for (const each of queries) {
        const extra =
          path === "/watch"
            ? `&r=${names.room}:0&kv=${names.ns}/${names.key}:0`
            : needs
              ? `&${needs}=${TEXT}`
              : "";
        const target = `${prefix}${path.replace(/\{(\w+)\}/g, (_, name) => values[name])}?${each}${extra}`;
        const body = method === "POST" ? JSON.stringify({ from: "bob", text: TEXT, value: TEXT }) : undefined;
        replies.push(
          Object.assign(await exchange(server.url, target, { method, headers, body }), { target }),
        );
      }
    }
    return replies;
  }
  return { lines, token, admin, elapse, callRoutes, url: server.url };
}

const PUBLIC = { room: "lobby", ns: "team", key: "key" };
const isRead = ({ method, budget }) => method === "GET" && budget !== "write";
const leaks = (replies, ...secrets) =>
  replies
    .filter((reply) => secrets.some((secret) => everythingIn(reply).includes(secret)))
    .map(({ target }) => target);

it.for(["public", "team"])(
  "shows a private name, text or token to nobody who did not send it, under %s",
  { timeout: 120_000 },
  async (profile) => {
    const { lines, token, admin, elapse, callRoutes, url } = await plant(profile);

    async function expectNothingShown() {
      const strangers = [];
      for (const ns of ["team", "topic", "room-owners", "room-allow", "room-nonce"])
        strangers.push(
          ...(await callRoutes((route) => isRead(route) && (ns === "team" || route.path.includes("{ns}")), {
            ...PUBLIC,
            ns,
          })),
        );
      if (profile === "team")
        strangers.push(...(await callRoutes(({ id }) => /^take/.test(id), { ...PUBLIC, name: "eve" })));
      // The list of controls is left out: the operator needs the names in it to undo them.
      const figures = await callRoutes(
        (route) => isRead(route) && route.audience && route.id !== "controls",
        PUBLIC,
        "",
        OPERATOR,
      );
      expect(figures.map(({ status }) => status)).toEqual([200, 200, 200]);
      expect(leaks([...strangers, ...figures], MARK, token)).toEqual([]);
    }
    await expectNothingShown();

    const insiders = await callRoutes(isRead, PUBLIC, `/t/${token}`);
    for (const name of PRIVATE_NAMES) {
      for (const isWanted of [(route) => route.budget === "read", (route) => route.budget === "write"]) {
        insiders.push(...(await callRoutes(isWanted, { room: name, ns: name, key: "key" })));
        insiders.push(...(await callRoutes(isWanted, { room: name, ns: "team", key: name })));
      }
    }
    // The search can find what it looks for, where that belongs.
    expect(leaks(insiders, TEXT)).not.toEqual([]);
    expect(leaks(insiders, token)).not.toEqual([]);
    expect(leaks(insiders.filter(isCacheable), MARK, token)).toEqual([]);

    const withWrongToken = await callRoutes(() => true, PUBLIC, `/t/${MARK}`);
    expect(leaks(withWrongToken, MARK)).toEqual([]);
    const call = { name: "read_room", arguments: { room: PRIVATE_NAMES[0] } };
    const overMcp = await exchange(url, "/mcp", {
      method: "POST",
      headers: { "content-type": "application/json", accept: "application/json, text/event-stream" },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: call }),
    });
    expect([overMcp.text.includes(TEXT), isCacheable(overMcp)]).toEqual([true, false]);

    const [room] = PRIVATE_NAMES;
    await admin("redact", { room, seq: 1 });
    for (const action of ["freeze", "unfreeze", "delete-room"]) await admin(action, { room });
    await expectNothingShown();
    await elapse(8 * DAY);
    await expectNothingShown();
    expect(lines.length).toBeGreaterThan(0);
    expect(lines.filter((line) => line.includes(MARK) || line.includes(token))).toEqual([]);
  },
);
