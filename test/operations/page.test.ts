import { expect, test } from "vitest";
import { connect } from "../support/api.ts";
import { visit } from "../web/visit.ts";
import { bearer, operatorOf } from "./operator.ts";

test("the page works on a private server with a token, in its field or its path, until that is revoked", async (context) => {
  const { server, page, url, open, enter, see } = await visit(context, { settings: { access: "token" } });
  const { admin, newToken } = operatorOf(server);
  const [typed, inPath] = [await newToken("typed"), await newToken("in-path")];
  const member = connect(server, bearer(inPath));
  await member.say("lobby", "members only");
  await open("#r/lobby");
  await enter("Access token", typed);
  await see("members only");
  await admin("revoke-token", { name: "typed" });
  await see("does not accept the token that this browser has");

  await page.goto(`${url}/t/${inPath}/humans#r/lobby`);
  await see("members only");
  expect((await member.say("lobby", "and live")).status).toBe(200);
  await see("and live");
});
