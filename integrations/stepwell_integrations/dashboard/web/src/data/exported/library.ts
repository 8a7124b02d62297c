// Reads from `stepwell export --format static` or `--format html`.

import type { Anomaly, ArtifactFile, Fields, Library, Logged, Source, Trace } from "../model";
import { fieldsOf, listOf, own, remembered } from "../values";
import { Curves } from "./curves";
import type { Files } from "./files";
import { type Address, Pack } from "./pack";
import { evenly } from "./thinning";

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
  const contents = () =>
    json("contents") as Promise<{ project: string; answers: Record<string, Address> }>;
  const pack = new Pack(files);
  const answer = async <Answer>(name: string) =>
    pack.document<Answer>((await contents()).answers[name]);
  const rows = <Row>(name: string) => answer<Row[]>(`tables/${name}`);
  const [metrics, system] = ["curves", "system"].map(
    (name) => new Curves(pack, () => answer(name)),
  );

  const foreseen = remembered(async (name) => {
    const pairs = await answer<[Fields, Address][]>(`questions/${name}`);
    return new Map(pairs.map(([args, address]) => [spelling(args), address]));
  });

  async function logged(run: string, key: string): Promise<Logged[]> {
    const index = await answer<Record<string, Record<string, Address>>>("logged");
    const address = own(own(index, run), key);
    return address ? pack.document(address) : [];
  }

  /** Blobs that hold markup are kept as text. Known once a manifest has been read. */
  let moved = new Set<string>();

  const source: Source = {
    changes: () => answer("catalog"),
    async ask(name, args) {
      const address = (await foreseen(name)).get(spelling(args));
      return address ? pack.document(address) : null;
    },
    curves: (wanted, question) =>
      Promise.all(
        wanted.map((each) => (question.system ? system : metrics).stretch(each, question)),
      ),
    aligned: (alignment) => (alignment.system ? system : metrics).aligned(alignment),
    async anomalies(run, keys) {
      const [all, wanted] = [await answer<Record<string, Anomaly[]>>("anomalies"), new Set(keys)];
      return own(all, run)?.filter(([key]) => wanted.has(key)) ?? [];
    },
    async histograms(run, key, steps, most) {
      const inside = (await logged(run, key)).filter(
        ({ step, value }) =>
          fieldsOf(value).bins && (!steps || (step >= steps[0] && step <= steps[1])),
      );
      return evenly(inside, most ?? inside.length).map(({ step, value }) => {
        const { bins, values } = fieldsOf(value);
        return { step, edges: listOf(bins).map(Number), counts: listOf(values).map(Number) };
      });
    },
    results: () => answer("results"),
    logged: async (run, key, step) =>
      (await logged(run, key)).filter((each) => step === null || each.step === step),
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
      return (await answer<(Trace & { search_text: string })[]>("traces"))
        .filter((trace) => (!run || trace.run_id === run) && trace.search_text.includes(text))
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
  return { live: false, projects: async () => [(await contents()).project], open: () => source };
}
