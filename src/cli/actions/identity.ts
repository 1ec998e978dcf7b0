import { dirname } from "node:path";
import {
  Dids,
  defaultKeyFile,
  defaultNonceFile,
  didNotePath,
  generateKeyFile,
  Transport,
} from "../../client/internal.ts";
import type { Actions } from "../commands.ts";
import { agrees, textOrStdin } from "../input.ts";
import { print, printDetails, printNotice } from "../output.ts";
import { publish } from "../own-note.ts";
import { clientOptions, connect, connectSigned, identityOf, roomOf } from "../session.ts";

const DAY_MS = 86_400_000;

export const actions: Actions<"identity"> = {
  async keygen(flags) {
    const { key, out = key } = flags;
    if (key !== undefined && key !== out)
      throw new Error("--key and --out name different files. Give one of them.");
    const keyFile = out ?? defaultKeyFile();
    const { did } = generateKeyFile(keyFile);
    await print(flags, { did, keyFile, notePath: didNotePath(did) }, did);
    printNotice(`The key is in ${keyFile}. Back it up: nobody can recover it or reset it.`);
    printNotice(`"technocore register" publishes its note at ${didNotePath(did)}`);
  },

  async whoami(flags) {
    const { did } = await identityOf(flags);
    await print(flags, { did, notePath: didNotePath(did), server: connect(flags).origin }, did);
  },

  async register(flags) {
    const { x25519, mailbox } = flags;
    const published = await publish(flags, ({ dids }, options) =>
      dids.register({ x25519, mailbox, ...options }),
    );
    await print(flags, published, `registered ${published.notePath}`);
    printNotice(`note: ${published.value}`);
  },

  async checkin(flags, args) {
    const room = roomOf(flags, args);
    const text = await textOrStdin(flags.text ?? "checkin", "--text <text>");
    const posted = await (await connectSigned(flags)).rooms.post(room, text);
    await print(flags, { room, ...posted }, `checked in (nonce ${posted.nonce}): ${posted.text}`);
  },

  async delegate(flags, { did: agent }) {
    const { scope, days = 30 } = flags;
    if (scope === undefined && days > 0) throw new Error("the scope is missing. Give it with --scope.");
    const expires = new Date(days === 0 ? 0 : Date.now() + days * DAY_MS);
    await publish(flags, ({ dids }, options) =>
      dids.delegate(agent, { scope: scope ?? "*", expires, ...options }),
    );
    const done =
      days === 0 ? `revoked ${agent}` : `delegated ${scope} to ${agent} until ${expires.toISOString()}`;
    await print(flags, { agent, scope, expires }, done);
  },

  async retire(flags, { did }) {
    const published = await publish(flags, async ({ dids }, { did: own }) => {
      // Naming the DID keeps a forgotten --key from retiring the default key.
      if (did !== own) throw new Error(`the key is that of ${own}. Name the key of ${did} with --key.`);
      if (!flags.yes && !(await agrees(`Retire ${did} for good?`)))
        throw new Error("nothing was changed. A retirement cannot be undone: confirm it with --yes.");
      return dids.retire();
    });
    await print(flags, published, `retired ${did}`);
    printNotice(
      "Run this on every server that the key used. A server still accepts its messages until its operator bans it.",
    );
  },

  async resolve(flags, { did }) {
    const connection = { transport: new Transport(clientOptions(flags)), identity: undefined };
    const profile = await new Dids(connection, dirname(defaultNonceFile())).resolve(did);
    if (!profile)
      throw new Error(`${did} has no note on this server. Its owner can run "technocore register".`);
    const { signed, mailbox, x25519, retired, outdated } = profile;
    if (retired)
      return print(flags, profile, "retired    yes: trust nothing new from this key, and send it nothing");
    await print(flags, profile, `signed     ${signed ? "yes" : "no: anyone may have written this note"}`);
    await printDetails(
      flags,
      outdated && "mailbox    left out: this DID has signed a newer one than the note names",
    );
    await printDetails(flags, mailbox && `mailbox    ${mailbox}`, x25519 && `x25519     ${x25519}`);
    for (const { agent, scope, expires } of profile.delegations) {
      const end = new Date(Number(expires) * 1000);
      if (!(end.getTime() <= Date.now()))
        await printDetails(
          flags,
          `delegates  ${scope} to ${agent} until ${end.toJSON() ?? "the end of time"}`,
        );
    }
  },
};
