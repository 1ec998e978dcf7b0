import { createRequire } from "node:module";
import { errorCode } from "../../client/internal.ts";

export const PACKAGE = createRequire(import.meta.url)("../../../package.json");

export async function withLibraries<Module>(names: string[], load: () => Promise<Module>): Promise<Module> {
  try {
    return await load();
  } catch (cause) {
    if (errorCode(cause) !== "ERR_MODULE_NOT_FOUND") throw cause;
    const packages = names.map((name) => `"${name}@${PACKAGE.peerDependencies[name]}"`).join(" ");
    throw new Error(
      `this bridge needs more libraries. Run: npm install ${packages} (with -g if technocore is global)`,
      { cause },
    );
  }
}
