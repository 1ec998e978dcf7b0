import {
  captureEvidence,
  createPrivateFile,
  type Evidence,
  provenBy,
  readTextFile,
} from "../../client/internal.ts";
import { parseObject } from "../../protocol/json.ts";
import type { Input } from "../flags.ts";
import { print, printJsonText, printLine, printNotice } from "../output.ts";
import { connect, roomOf } from "../session.ts";

export async function capture(input: Input): Promise<void> {
  const { seq, nonce, did, out } = input;
  const evidence = await captureEvidence(connect(input), { room: roomOf(input), seq, nonce, did });
  const json = `${JSON.stringify(evidence, null, 2)}\n`;
  if (out === undefined) return printJsonText(json);
  createPrivateFile(out, json);
  await print(input, { file: out }, `captured and verified -> ${out}`);
}

export async function verify(input: Input): Promise<void> {
  const [file = ""] = input.args;
  const content = readTextFile(file, "evidence file");
  if (content === undefined) throw new Error(`there is no file ${file}. Check the path.`);
  const evidence = parseObject(content) as Evidence | undefined;
  if (!evidence)
    throw new Error(
      `${file} is not evidence: it must hold one JSON object, as "evidence capture" writes it.`,
    );

  const proven = provenBy(evidence);
  if (!proven) {
    if (input.json) await print(input, { file, valid: false });
    printNotice(`INVALID  ${file}`);
    process.exitCode = 1;
    return;
  }
  const { did, room, nonce, text, receipt } = proven;
  await print(input, { file, valid: true, ...proven, seq: receipt?.seq }, `VALID    ${file}`);
  if (input.json) return;
  await printLine(`  signed by  ${did}`);
  await printLine(`  in room    ${room} (nonce ${nonce})`);
  await printLine("  text       ", { text });
  if (!receipt) return printLine("  unproven   its seq, time and server: the file has no receipt");
  await printLine(`  accepted   ${receipt.ts} as seq ${receipt.seq}, says ${receipt.server}`);
  await printLine(
    "  unproven   whose key that is: compare it with server_did in the server's /.well-known/agent.json",
  );
}
