import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

// Builds everything in dist/ that runs. It checks no types: `npm run build` also runs tsc, which checks
// them and adds the declarations. Tests may be running from dist/ meanwhile, so the folder is never
// emptied, and a file is replaced only if it differs, in one step.

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const CLI_ENTRY = join("src", "cli", "bin.ts");
const ONLY_BUNDLED = [CLI_ENTRY, join("src", "cli", "main.ts")];
const PAGE_FOLDER = join("src", "web", sep);
const { version, description } = JSON.parse(readFileSync("package.json", "utf8"));
const PACKAGE = JSON.stringify({ version, description });
const filesIn = (folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name));
const sources = filesIn("src").filter((path) => /(?<!\.d)\.ts$/.test(path) && !path.startsWith(PAGE_FOLDER));

async function compile(options) {
  const { outputFiles } = await build({ target: "es2022", logLevel: "warning", write: false, ...options });
  return outputFiles.map(({ path, text }) => ({ path: relative(".", path), text }));
}

/** One module for each source file. esbuild leaves import paths alone, so their `.ts` becomes `.js` here. */
async function modules() {
  const entryPoints = sources.filter((path) => !ONLY_BUNDLED.includes(path));
  const files = await compile({ entryPoints, outbase: "src", outdir: "dist", charset: "utf8" });
  const relativeImport = /\b((?:from |import |import\(\s*)"\.\.?\/[^"]+)\.ts"/g;
  return files.map(({ path, text }) => ({ path, text: text.replace(relativeImport, '$1.js"') }));
}

/** The server inlines both files into /humans and hashes them for its Content-Security-Policy. */
const page = () =>
  compile({
    entryPoints: ["src/web/page.tsx", "src/web/page.css"],
    outdir: "dist/web",
    // Calls of `h` are shorter than those of the automatic JSX runtime, and the page has a size limit.
    tsconfigRaw: { compilerOptions: { jsx: "react", jsxFactory: "h", jsxFragmentFactory: "Fragment" } },
    inject: ["preact"],
    bundle: true,
    minify: true,
  });

const leaveOutside = (filter, rename) => ({
  name: "leave-outside",
  setup: (bundler) => bundler.onResolve({ filter }, ({ path }) => ({ path: rename(path), external: true })),
});

/** Leaves out each module none of whose exports is used, such as most of those that the client's entry names. */
const onlyWhatIsUsed = {
  name: "only-what-is-used",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^(\.|node:)/ }, ({ path, resolveDir }) =>
      path.startsWith("node:")
        ? { path, external: true, sideEffects: false }
        : { path: join(resolveDir, path), sideEffects: false },
    ),
};

// Starting Node's module loader and reading forty files would take longer than a command itself. So the
// CLI is three CommonJS files: what parses the arguments, what the commands do, and the hook. The commands
// that run a server or open a store stay outside, and load as they were compiled.
function cliParser() {
  return compile({
    entryPoints: [CLI_ENTRY],
    outfile: "dist/cli/technocore.cjs",
    bundle: true,
    platform: "node",
    minify: true,
    define: { PACKAGE },
    supported: { "dynamic-import": false },
    footer: { js: `/* Includes commander.\n${readFileSync("node_modules/commander/LICENSE", "utf8")}*/` },
    plugins: [leaveOutside(/(actions\/index|quick-hook)\.ts$/, (path) => path.replace(/ts$/, "cjs"))],
  });
}

const cliActions = () =>
  compile({
    entryPoints: ["src/cli/actions/index.ts"],
    outfile: "dist/cli/actions/index.cjs",
    bundle: true,
    platform: "node",
    packages: "external",
    define: { "import.meta.url": "__filename" },
    plugins: [leaveOutside(/^\.\/(serve|mcp|data|bridge|setup)\.ts$/, (path) => path.replace(/ts$/, "js"))],
  });

const quickHook = () =>
  compile({
    entryPoints: ["src/cli/quick-hook.ts"],
    outfile: "dist/cli/quick-hook.cjs",
    bundle: true,
    platform: "node",
    packages: "external",
    minify: true,
    define: { PACKAGE, "import.meta.url": "__filename" },
    supported: { "dynamic-import": false },
    plugins: [onlyWhatIsUsed],
  });

function writeIfChanged({ path, text }) {
  if (existsSync(path) && readFileSync(path, "utf8") === text) return;
  const temporary = `${path}.${process.pid}.tmp`;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(temporary, text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  renameSync(temporary, path);
}

/** Removes what was built from a source that has since been deleted or renamed. */
function removeLeftovers(outputs) {
  const declarations = sources.map((path) => path.replace(/^src(.*)\.ts$/, "dist$1.d.ts"));
  const current = new Set([...outputs.map(({ path }) => path), ...declarations]);
  for (const path of filesIn("dist")) {
    if (/\.(c?js|css|d\.ts)$/.test(path) && !current.has(path)) rmSync(path, { force: true });
  }
}

const outputs = (await Promise.all([modules(), page(), cliParser(), cliActions(), quickHook()])).flat();
for (const file of outputs) writeIfChanged(file);
removeLeftovers(outputs);
