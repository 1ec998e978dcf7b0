export { StartupError } from "../store/startup-error.ts";
export { createServer, type ServerHooks, type TechnocoreServer } from "./create-server.ts";
export type { McpHook } from "./mcp-route.ts";
export { settingsFromEnvironment } from "./settings/environment.ts";
export type { Settings } from "./settings/settings.ts";
