import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/real-hosts/*.test.ts"],
    maxWorkers: 2,
    testTimeout: 240_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 90_000, interval: 200 } },
  },
});
