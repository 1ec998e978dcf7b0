import type { Actions, Section } from "../commands.ts";

export { report } from "../failure.ts";

/** Each module is loaded only when one of its commands runs. */
const MODULES: { [Name in Section]: () => Promise<{ actions: Actions<Name> }> } = {
  serve: () => import("./serve.ts"),
  mcp: () => import("./mcp.ts"),
  messages: () => import("./messages.ts"),
  team: () => import("./team.ts"),
  claims: () => import("./claims.ts"),
  notes: () => import("./notes.ts"),
  lease: () => import("./lease.ts"),
  setup: () => import("./setup.ts"),
  hosts: () => import("./hosts.ts"),
  identity: () => import("./identity.ts"),
  ownership: () => import("./ownership.ts"),
  mail: () => import("./mail.ts"),
  evidence: () => import("./evidence.ts"),
  bridge: () => import("./bridge.ts"),
  admin: () => import("./admin.ts"),
  data: () => import("./data.ts"),
};

export async function runAction(section: Section, name: string, flags: object, args: object): Promise<void> {
  const { actions } = await MODULES[section]();
  await Reflect.get(actions, name)(flags, args);
}
