import {
  captureEvidence,
  createPrivateFile,
  type Evidence,
  provenBy,
  readTextFile,
} from "../../client/internal.ts";
import { parseObject } from "../../protocol/json.ts";
import type { Actions } from "../commands.ts";
import { print, printJsonText, printLine, printNotice } from "../output.ts";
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
    const content = readTextFile(file, "evidence file");
    if (content === undefined) throw new Error(`there is no file ${file}. Check the path.`);
    const evidence = parseObject(content) as Evidence | undefined;
    if (!evidence)
      throw new Error(
        `${file} is not evidence: it must hold one JSON object, as "evidence capture" writes it.`,
      );

    const proven = provenBy(evidence);
    if (!proven) {
      if (flags.json) await print(flags, { file, valid: false });
      printNotice(`INVALID  ${file}`);
      process.exitCode = 1;
      return;
    }
    const { did, room, nonce, text, receipt } = proven;
    await print(flags, { file, valid: true, ...proven, seq: receipt?.seq }, `VALID    ${file}`);
    if (flags.json) return;
    await printLine(`  signed by  ${did}`);
    await printLine(`  in room    ${room} (nonce ${nonce})`);
    await printLine("  text       ", { text });
    if (!receipt) return printLine("  unproven   its seq, time and server: the file has no receipt");
    await printLine(`  accepted   ${receipt.ts} as seq ${receipt.seq}, says ${receipt.server}`);
    await printLine(
      "  unproven   whose key that is: compare it with server_did in the server's /.well-known/agent.json",
    );
  },
};
