import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ADMIN_TOKEN_FILE, SERVER_DID_FILE } from "../../protocol/admin.ts";
import { StartupError } from "../../store/startup-error.ts";

/** The prefix lets secret scanners recognise a leaked token. */
export function newToken(): string {
  return `tc_${randomBytes(24).toString("base64url")}`;
}

/** Reads the admin token, or creates it. It is kept outside the database, so that backups do not contain it. */
export function keepAdminToken(root: string, serverDid: string): string {
  const [tokenFile, didFile] = [join(root, ADMIN_TOKEN_FILE), join(root, SERVER_DID_FILE)];
  const read = (path: string): string => (existsSync(path) ? readFileSync(path, "utf8").trim() : "");
  try {
    mkdirSync(root, { recursive: true, mode: 0o700 });
    const recordedDid = read(didFile);
    // A token that was made for another store must not open this one.
    if (read(tokenFile) === "" || ![serverDid, ""].includes(recordedDid))
      writeFileSync(tokenFile, `${newToken()}\n`, { mode: 0o600, flush: true });
    if (recordedDid !== serverDid) writeFileSync(didFile, `${serverDid}\n`, { mode: 0o600 });
    return read(tokenFile);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new StartupError(
      `cannot keep the admin token in ${tokenFile} (${code}). Check the directory, or set CHAT_ADMIN_TOKEN.`,
      { cause: error },
    );
  }
}
