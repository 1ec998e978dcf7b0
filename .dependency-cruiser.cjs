/** The folders of `src` that each folder may import, besides itself. */
const MAY_IMPORT = {
  protocol: [],
  ed25519: ["protocol"],
  serving: [],
  sqlite: [],
  rules: ["ed25519", "protocol"],
  store: ["sqlite", "rules", "protocol"],
  server: ["serving", "store", "rules", "ed25519", "protocol"],
  web: ["client", "protocol"],
  client: ["ed25519", "protocol"],
  mcp: ["serving", "client", "ed25519", "protocol"],
  bridges: ["sqlite", "serving", "client", "ed25519", "protocol"],
  hosts: ["serving", "client", "protocol"],
  cli: ["hosts", "serving", "server", "store", "rules", "mcp", "bridges", "client", "protocol"],
};

const forbid = (name, from, to) => ({ name, severity: "error", from, to });

module.exports = {
  forbidden: [
    ...Object.entries(MAY_IMPORT).map(([folder, others]) =>
      forbid(
        `${folder}-imports-against-the-arrows`,
        { path: `^src/${folder}/` },
        { path: "^src/", pathNot: `^src/(${[folder, ...others].join("|")})/` },
      ),
    ),
    forbid("folder-without-a-place", { pathNot: `^src/(${Object.keys(MAY_IMPORT).join("|")})/` }, {}),
    forbid("protocol-runs-anywhere", { path: "^src/protocol/" }, { pathNot: "^(src|node_modules/zod)/" }),
    forbid(
      "only-the-server-loads-zod-shapes",
      { pathNot: "^src/server/" },
      { path: "^src/protocol/shapes", dependencyTypesNot: ["type-only"] },
    ),
    forbid("only-the-shapes-use-zod", { path: "^src/protocol/(?!shapes)" }, { path: "zod" }),
    forbid(
      "only-crypto-from-outside",
      { path: "^src/(ed25519|rules)/" },
      { pathNot: "^(src/|(node:)?crypto$)" },
    ),
    forbid(
      "client-loads-no-third-party-code",
      { path: "^src/client/" },
      { pathNot: "^src/", dependencyTypesNot: ["core"] },
    ),
    forbid(
      "client-core-runs-anywhere",
      { path: "^src/client/core/" },
      { pathNot: "^src/(client/core|protocol)/" },
    ),
    forbid("page-uses-only-the-client-core", { path: "^src/web/" }, { path: "^src/client/(?!core/)" }),
    forbid(
      "client-is-used-through-its-entries",
      { pathNot: "^src/(client|web)/" },
      { path: "^src/client/(?!(index|internal)\\.ts$)" },
    ),
    forbid("no-import-circles", {}, { circular: true }),
  ],
  options: { doNotFollow: { path: "node_modules" }, tsPreCompilationDeps: true },
};
