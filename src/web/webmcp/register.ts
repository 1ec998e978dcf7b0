import { RefusedError } from "../../client/core/errors.ts";
import { checkArguments } from "./schema.ts";
import { type Arguments, TOOLS, type Tool } from "./tools.ts";

interface Result {
  content: [{ type: "text"; text: string }];
  isError: boolean;
}

interface ModelContext {
  registerTool(
    tool: Omit<Tool, "run"> & { execute(given?: object): Promise<Result> },
    options: { signal: AbortSignal },
  ): unknown;
}

async function execute({ inputSchema, run }: Tool, given: object = {}): Promise<Result> {
  try {
    checkArguments(inputSchema, { ...given });
    return { content: [{ type: "text", text: await run(given as Arguments) }], isError: false };
  } catch (error) {
    const text = error instanceof RefusedError ? error.help : (error as Error).message;
    return { content: [{ type: "text", text }], isError: true };
  }
}

function register(context: ModelContext): void {
  const registration = new AbortController();
  // A page in the back/forward cache is frozen, and a call to it would never be answered.
  addEventListener("pagehide", () => registration.abort(), { once: true });
  for (const tool of TOOLS) {
    const { run: _, ...declaration } = tool;
    const offer = async (): Promise<unknown> =>
      context.registerTool(
        { ...declaration, execute: (given) => execute(tool, given) },
        { signal: registration.signal },
      );
    offer().catch((error) => console.warn(`WebMCP did not take ${tool.name}:`, error));
  }
}

export function offerTools(): void {
  // Drafts of the standard put `modelContext` on different objects.
  const hosts = [navigator, document] as { modelContext?: ModelContext }[];
  const context = hosts.find((host) => host.modelContext?.registerTool)?.modelContext;
  if (!context) return;
  register(context);
  addEventListener("pageshow", ({ persisted }) => persisted && register(context));
}
