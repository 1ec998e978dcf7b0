import { operatorOf } from "../operations/operator.ts";
import { queryOf } from "./api.ts";
import { expectOk } from "./expectations.ts";
import { startScenario } from "./scenario.ts";

/** Short ways to do what a team does, through one caller. */
export function teamOf(api) {
  const paths = (list) => list.map((path) => `path=${encodeURIComponent(path)}`).join("&");
  return {
    /** Posts a message, and returns the JSON reply. */
    tell: async (from, text, room = "dev", more = {}) =>
      expectOk(await api.write(room, { from, text, ...more }, { lane: "POST", format: "json", ack: 1 })).json,
    inbox: (name, query) => api.json(`/inbox/${name}`, query),
    feed: (query) => api.json("/feed", query),
    take: (name, list, query = "", ns = "files") =>
      api.get(`/claims/${ns}/take/${name}?${paths(list)}&format=json${query}`),
    release: (name, list = [], ns = "files") =>
      api.get(`/claims/${ns}/release/${name}?${paths(list)}&format=json`),
    claims: (query, ns = "files") => api.json(`/claims/${ns}`, query),
    next: (name, query, ns = "todo") =>
      api.get(`/claims/${ns}/next/${name}${queryOf({ ...query, format: "json" })}`),
  };
}

/** A team server on a manual clock, with an anonymous caller and its operator. */
export async function startTeam(settings = {}, hooks = {}) {
  const scenario = await startScenario({ profile: "team", ...settings }, hooks);
  return { ...scenario, ...teamOf(scenario.api), ...operatorOf(scenario.server) };
}

export const textsOf = ({ messages }) => messages.map(({ text }) => text);
