import { createRequire } from "node:module";
import { errorCode } from "../../client/internal.ts";

export async function withLibraries<Module>(names: string[], load: () => Promise<Module>): Promise<Module> {
  try {
    return await load();
  } catch (cause) {
    if (errorCode(cause) !== "ERR_MODULE_NOT_FOUND") throw cause;
    const { peerDependencies } = createRequire(import.meta.url)("../../../package.json");
    const packages = names.map((name) => `"${name}@${peerDependencies[name]}"`).join(" ");
    throw new Error(
      `this bridge needs more libraries. Run: npm install ${packages} (with -g if technocore is global)`,
      { cause },
    );
  }
}
