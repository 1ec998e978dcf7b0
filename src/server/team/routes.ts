import type { RefusalCode } from "../../rules/refusals.ts";
import { type ParameterName, TEAM_MESSAGE_OPTIONS } from "../documents/parameters.ts";
import { JSON_TYPE, TEXT } from "../http/reply.ts";
import { ROUTES } from "../routes.ts";
import type { Route } from "../service.ts";
import { readMessageBody, readNoteBody } from "./bodies.ts";
import { LIST_ALL_PARAMETERS, LIST_PARAMETERS, listAllClaims, listClaims } from "./claim-list.ts";
import {
  NEXT_PARAMETERS,
  RELEASE_PARAMETERS,
  REVOKE_PARAMETERS,
  releasePaths,
  revokeClaim,
  TAKE_PARAMETERS,
  takeNextTask,
  takePaths,
} from "./claims.ts";
import { FEED_PARAMETERS, readFeed, readInbox } from "./feed.ts";
import { listNames } from "./names.ts";
import { listNamespaces } from "./namespaces.ts";
import { readStart } from "./start.ts";

const UPLOAD: RefusalCode[] = ["body-too-large", "body-timeout"];
const AS_NAME: RefusalCode[] = ["bad-name", "bad-field", "name-reserved", "name-limit"];

/** On a team server, a write also takes a body, and a GET write takes one as a POST to its own path. */
function withBodies(route: Route): Route[] {
  const { id, json, method, query = [], refusals = [] } = route;
  if (id === "exportRoom")
    return [{ ...route, query: [...query, "bodies"], refusals: [...refusals, "bad-field"] }];
  if (id === "postToEvents" || (json !== "RoomWritten" && json !== "NoteWritten")) return [route];
  const isMessage = json === "RoomWritten";
  const options: readonly ParameterName[] = isMessage ? TEAM_MESSAGE_OPTIONS : ["body"];
  const more: RefusalCode[] = isMessage ? ["store-full", "name-limit", "too-many-mentions"] : ["unseen-body"];
  const write = { ...route, query: [...query, ...options], refusals: [...refusals, ...UPLOAD, ...more] };
  if (method === "POST") return [{ ...write, body: isMessage ? "NewTeamMessage" : "NewTeamNote" }];
  return [
    write,
    {
      ...write,
      id: `${id}WithBody`,
      method: "POST",
      body: "upload",
      summary: "the same, with the request's bytes as its body",
    },
  ];
}

const read = {
  method: "GET",
  budget: "read",
  types: [TEXT, JSON_TYPE],
  refusals: ["bad-name", "bad-field"],
} as const;
const write = { ...read, budget: "write", json: "Claims" } as const;
const bodyRead = { ...read, types: [TEXT], query: ["raw", "offset", "max_bytes"] } as const;

const ADDED: Route[] = [
  {
    ...read,
    id: "start",
    path: "/start/{name}",
    summary: "all that you need to begin, or to go on after losing your context",
    query: ["format"],
    json: "Start",
    handle: readStart,
  },
  {
    ...read,
    id: "readInbox",
    path: "/inbox/{name}",
    summary: "mentions of you and replies to you that you have not acknowledged",
    query: ["done", ...FEED_PARAMETERS],
    writesWith: "done",
    json: "Inbox",
    refusals: AS_NAME,
    handle: readInbox,
  },
  {
    ...read,
    id: "readFeed",
    path: "/feed",
    summary: "the messages of all listed rooms, in one order",
    query: FEED_PARAMETERS,
    json: "Feed",
    handle: readFeed,
  },
  {
    ...bodyRead,
    id: "readMessageBody",
    path: "/r/{room}/{seq}/body",
    summary: "a message's body",
    refusals: ["bad-name", "bad-field", "no-record", "record-gone", "no-body"],
    handle: readMessageBody,
  },
  {
    ...bodyRead,
    id: "readNoteBody",
    path: "/kv/{ns}/{key}/body",
    summary: "a note's body",
    refusals: ["bad-name", "bad-field", "no-note", "no-body"],
    handle: readNoteBody,
  },
  {
    ...write,
    id: "takePaths",
    path: "/claims/{ns}/take/{name}",
    summary: "claim all the paths or none; again to renew",
    query: TAKE_PARAMETERS,
    refusals: [...AS_NAME, "path-held", "claim-limit"],
    handle: takePaths,
  },
  {
    ...write,
    id: "releasePaths",
    path: "/claims/{ns}/release/{name}",
    summary: "give up the paths, or all",
    query: RELEASE_PARAMETERS,
    refusals: AS_NAME,
    handle: releasePaths,
  },
  {
    ...write,
    id: "revokeClaim",
    method: "POST",
    path: "/claims/{ns}/revoke/{name}",
    summary: "for people, not agents: end another name's stuck claim, and tell its holder",
    query: REVOKE_PARAMETERS,
    refusals: [...AS_NAME, "room-frozen", "room-limit", "store-full", "duplicate"],
    isForPeople: true,
    handle: revokeClaim,
  },
  {
    ...write,
    id: "takeNextTask",
    path: "/claims/{ns}/next/{name}",
    summary: "finish a task, and claim the first free note of the namespace as your next",
    query: NEXT_PARAMETERS,
    json: "NextTask",
    refusals: [...AS_NAME, "path-held", "not-your-task"],
    handle: takeNextTask,
  },
  {
    ...read,
    id: "listClaims",
    path: "/claims/{ns}",
    summary: "who holds what, and which tasks are done",
    query: LIST_PARAMETERS,
    json: "Claims",
    handle: listClaims,
  },
  {
    ...read,
    id: "listAllClaims",
    path: "/claims",
    summary: "who holds what, in all namespaces",
    query: LIST_ALL_PARAMETERS,
    json: "AllClaims",
    handle: listAllClaims,
  },
  {
    ...read,
    id: "listNames",
    path: "/names",
    summary: "who was active, latest first",
    query: ["limit", "format"],
    json: "Names",
    handle: listNames,
  },
  {
    ...read,
    id: "listNamespaces",
    path: "/kv",
    summary: "the namespaces that are not private",
    query: ["after", "limit", "format"],
    json: "Namespaces",
    handle: listNamespaces,
  },
];

/** Every operation of a team server. */
export const TEAM_ROUTES: readonly Route[] = [
  ...ROUTES.flatMap(withBodies),
  ...ADDED.map((route) => ({ ...route, isTeamOnly: true as const })),
];
