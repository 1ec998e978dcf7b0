import { jsonReply, type Reply, textReply } from "../http/reply.ts";
import { carry } from "../http/target.ts";
import { readLimit, wantsJson } from "../parameters/lenient.ts";
import { strictText } from "../parameters/strict.ts";
import type { Call, Service } from "../service.ts";

export async function listNamespaces({ query, prefix }: Call, { store }: Service): Promise<Reply> {
  const limit = readLimit(query);
  const after = strictText("after", query.get("after"), /^[a-z0-9_-]{0,48}$/, "a namespace") ?? "";
  const found = await store.team.namespaces(after, limit + 1);
  const namespaces = found.slice(0, limit);
  const nextAfter = found.length > limit ? namespaces.at(-1) : null;
  if (wantsJson(query)) return jsonReply({ namespaces, next_after: nextAfter }, "never");
  const next = nextAfter ? `# next: ${prefix}/kv?after=${nextAfter}${carry(query, ["limit"])}\n` : "";
  return textReply(
    (namespaces.map((ns) => `${prefix}/kv/${ns}\n`).join("") || "(no notes yet)\n") + next,
    "never",
  );
}
