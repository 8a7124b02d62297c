// Writes app.js and app.css into the folder given. hatch_build.py runs this.

import { readdirSync, readFileSync } from "node:fs";
import { build } from "esbuild";

const shipped = Object.entries<{ dev?: boolean }>(
  JSON.parse(readFileSync("package-lock.json", "utf8")).packages,
).filter(([folder, facts]) => folder && !facts.dev && !folder.includes("esbuild"));

// The bundle is copied into every export, so the licences travel inside it.
const licences = shipped.map(([folder]) => {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  const text = readFileSync(`${folder}/${file}`, "utf8").replaceAll("\r", "");
  return `${folder.replace("node_modules/", "")}\n\n${text.replaceAll("*/", "* /")}`;
});

await build({
  entryPoints: { app: "src/main.tsx" },
  outdir: process.argv[2],
  bundle: true,
  minify: true,
  target: "es2022",
  loader: { ".woff2": "dataurl" },
  legalComments: "none",
  footer: { js: `/*\n${licences.join("\n\n")}*/` },
  logLevel: "warning",
});
