import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

// Packs the built client alone, with no dependencies, into the directory given or the current one.

const project = new URL("..", import.meta.url);
const { version, license, type, engines, types, exports } = JSON.parse(
  readFileSync(new URL("package.json", project)),
);
const manifest = {
  name: "technocore-client",
  description: "A client for Technocore rooms and notes, with signing and encryption and no dependencies",
  ...{ version, license, type, engines, types },
  exports: { ".": exports["."] },
};

const stage = mkdtempSync(join(tmpdir(), "technocore-client-"));
try {
  for (const path of ["dist/client", "dist/ed25519", "dist/protocol", "LICENSE"]) {
    cpSync(new URL(path, project), join(stage, path), { recursive: true });
  }
  // Only the types of the shapes are used, and their code needs zod.
  rmSync(join(stage, "dist/protocol/shapes.js"));
  const guide = readFileSync(new URL("docs/client.md", project), "utf8");
  writeFileSync(join(stage, "README.md"), guide.replaceAll('from "technocore"', `from "${manifest.name}"`));
  writeFileSync(join(stage, "package.json"), JSON.stringify(manifest, null, 2));
  execFileSync("npm", ["pack", "--silent", stage], {
    cwd: resolve(process.argv[2] ?? "."),
    stdio: "inherit",
  });
} finally {
  rmSync(stage, { recursive: true });
}
