// Runs tests/*.test.ts. Node cannot import the sources as they are, so each is bundled first.

import { build } from "esbuild";

const { outputFiles } = await build({
  entryPoints: ["tests/*.test.ts"],
  outdir: "unwritten",
  bundle: true,
  format: "esm",
  platform: "node",
  write: false,
});
for (const { text } of outputFiles)
  await import(`data:text/javascript,${encodeURIComponent(text)}`);
