import { generateKeyPairSync, randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { isName } from "../../protocol/names.ts";
import { TechnocoreError } from "../core/errors.ts";
import { x25519PublicKeyOf } from "./e2e.ts";
import { createPrivateFile, homeFile, readTextFile } from "./files.ts";
import { loadKeyFile } from "./key-files.ts";

export interface Mailbox {
  room: string;
  publicKeyB64u: string;
  /** Not enumerable, so that logging a mailbox does not print it. */
  readonly privateKeyB64u: string;
}

export interface MailboxOptions {
  /** Holds `mailbox.key` and `mailbox-room.txt`. By default `FLOP_DIR`, else `~/.flop`. */
  directory?: string | undefined;
  /** Make whichever of the two is missing. */
  create?: boolean | undefined;
}

export function loadMailbox({ directory = homeFile(""), create }: MailboxOptions = {}): Mailbox {
  const [keyFile, roomFile] = [join(directory, "mailbox.key"), join(directory, "mailbox-room.txt")];
  if (create && !existsSync(keyFile)) {
    createPrivateFile(
      keyFile,
      generateKeyPairSync("x25519").privateKey.export({ format: "pem", type: "pkcs8" }).toString(),
    );
  }
  if (create && !existsSync(roomFile))
    createPrivateFile(roomFile, `mb-p-${randomBytes(12).toString("hex")}\n`);

  const { d: privateKeyB64u = "" } = loadKeyFile(keyFile, "x25519").export({ format: "jwk" });
  // Names are lower case, so the case in the file does not matter.
  const room = readTextFile(roomFile, "mailbox file")?.trim().toLowerCase() ?? "";
  if (!isName(room))
    throw new TechnocoreError(
      `${roomFile} must hold one room name. Mend it, or delete it and run "technocore mail setup".`,
    );
  const mailbox = { room, publicKeyB64u: x25519PublicKeyOf(privateKeyB64u), privateKeyB64u };
  return Object.defineProperty(mailbox, "privateKeyB64u", { enumerable: false });
}
