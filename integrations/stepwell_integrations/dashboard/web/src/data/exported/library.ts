// Reads from `stepwell export --format static` or `--format html`.

import type { ArtifactFile, Changes, Fields, Library, Source, Trace } from "../model";
import type { Results } from "../run";
import { groupBy, remembered } from "../values";
import type { Attempt } from "./attempts";
import type { Files } from "./files";
import { History, type Resumes } from "./history";
import { readRows } from "./parquet";
import { WideTable } from "./wide";

const MARKUP = /\.(html?|svg)$/i;

/** The same text for the same arguments, in whatever order. */
const spelling = (args: Fields) =>
  JSON.stringify(
    Object.keys(args)
      .sort()
      .map((name) => [name, args[name]]),
  );

export function exported(files: Files): Library {
  const json = remembered((name) => files.json<unknown>(`dashboard/${name}.json`));
  const tables = remembered(async (name) => readRows(await files.open(`aux/${name}.parquet`)));
  const rows = <Row>(name: string) => tables(name) as Promise<Row[]>;
  const catalog = () => json("catalog") as Promise<Changes & { project: string }>;

  async function resumes(): Promise<Resumes> {
    const [attempts, writers] = await Promise.all([
      rows<Attempt>("stepwell_attempts"),
      rows<{ writer_id: string; attempt_id: string }>("stepwell_writers"),
    ]);
    const oldestFirst = attempts.toSorted((a, b) => (a.started_at < b.started_at ? -1 : 1));
    return {
      attempts: groupBy(oldestFirst, (attempt) => attempt.run_id),
      attemptOfWriter: new Map(writers.map((row) => [row.writer_id, row.attempt_id])),
    };
  }

  const histories = remembered(async (name) => {
    const [file, known] = await Promise.all([
      files.open(`${name}.parquet`),
      name === "metrics" ? resumes() : null,
    ]);
    return History.open(await WideTable.open(file), known);
  });

  /** Blobs that hold markup are kept as text. Known once a manifest has been read. */
  let moved = new Set<string>();

  const answers = remembered(async (name) => {
    const pairs = (await json(`answers/${name}`)) as [Fields, unknown][];
    return new Map(pairs.map(([args, answer]) => [spelling(args), answer]));
  });

  const source: Source = {
    changes: catalog,
    ask: async (name, args) => ((await answers(name)).get(spelling(args)) ?? null) as never,
    async curves(wanted, question) {
      const history = await histories(question.system ? "aux/system_metrics" : "metrics");
      return Promise.all(wanted.map((each) => history.curve(each, question)));
    },
    histograms: async (...question) => (await histories("metrics")).histograms(...question),
    results: () => json("results") as Promise<Results>,
    logged: async (run, key, step) => (await histories("metrics")).logged(run, key, step),
    async table(name, run) {
      const all = await rows<{ run_id?: string }>(name);
      return all.filter((row) => !run || row.run_id === run) as never;
    },
    async manifest(_, { id }) {
      moved = new Set((await json("moved")) as string[]);
      const versions = await rows<{ id: number; manifest: ArtifactFile[] }>("artifact_versions");
      return versions.find((version) => version.id === id)?.manifest ?? [];
    },
    async traces({ run, search, offset, limit }) {
      const text = search.toLowerCase().trim();
      return (await rows<Trace & { search_text: string }>("traces"))
        .filter((trace) => (!run || trace.run_id === run) && trace.search_text.includes(text))
        .sort((a, b) => (a.timestamp + a.id < b.timestamp + b.id ? 1 : -1))
        .slice(offset, offset + limit);
    },
    mediaUrl(name, download) {
      if (name.split("/").includes("..")) return null;
      return files.url(`media/${name}${download && MARKUP.test(name) ? ".txt" : ""}`);
    },
    async plotly() {
      const url = files.url("dashboard/plotly.js.txt");
      const response = url ? await fetch(url) : null;
      if (response?.ok) return response.text();
      throw new Error("To draw this figure, `pip install plotly` and export again.");
    },
    blobUrl: (digest) => {
      const name = `artifacts/blobs/sha256/${digest.slice(0, 2)}/${digest}`;
      return /^[0-9a-f]{64}$/.test(digest)
        ? files.url(moved.has(name) ? `${name}.txt` : name)
        : null;
    },
  };
  return { live: false, projects: async () => [(await catalog()).project], open: () => source };
}
