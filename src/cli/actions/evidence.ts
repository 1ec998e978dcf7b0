import { captureEvidence, createPrivateFile, type Evidence, provenBy } from "../../client/internal.ts";
import { formatSize } from "../../protocol/units.ts";
import type { Actions } from "../commands.ts";
import { readJsonObject } from "../input.ts";
import { print, printDetails, printJsonText, printNotice } from "../output.ts";
import { connect, roomOf } from "../session.ts";

export const actions: Actions<"evidence"> = {
  async "evidence capture"(flags) {
    const { seq, nonce, did, out } = flags;
    const evidence = await captureEvidence(connect(flags), { room: roomOf(flags), seq, nonce, did });
    const json = `${JSON.stringify(evidence, null, 2)}\n`;
    if (out === undefined) return printJsonText(json);
    createPrivateFile(out, json);
    await print(flags, { file: out }, `captured and verified -> ${out}`);
  },

  async "evidence verify"(flags, { file }) {
    const proven = provenBy(readJsonObject(file, "evidence file") as Evidence);
    if (!proven) {
      if (flags.json) await print(flags, { file, valid: false });
      printNotice(`INVALID  ${file}`);
      process.exitCode = 1;
      return;
    }
    const { did, room, nonce, text, body, receipt } = proven;
    await print(flags, { file, valid: true, ...proven, seq: receipt?.seq }, `VALID    ${file}`);
    await printDetails(
      flags,
      `  signed by  ${did}`,
      `  in room    ${room} (nonce ${nonce})`,
      ["  text       ", { text }],
      body && `  body       ${formatSize(Buffer.byteLength(body))}, in the file and covered by the signature`,
      receipt && `  accepted   ${receipt.ts} as seq ${receipt.seq}, says ${receipt.server}`,
      receipt
        ? "  unproven   whose key that is: compare it with server_did in the server's /.well-known/agent.json"
        : "  unproven   its seq, time and server: the file has no receipt",
    );
  },
};
