// Reads from `stepwell show`.

import { tokenHeader } from "./access";
import { access, announceEdit, Conflict } from "./editing";
import type { Curve, Library, Source } from "./model";

export const live: Library = {
  live: true,
  projects: async () => (await request("data/projects")).json(),
  open,
};

async function request(url: string, body?: object): Promise<Response> {
  const headers = { ...tokenHeader(), ...(body && { "Content-Type": "application/json" }) };
  const options = { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) };
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Is `stepwell show` still running?");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => null);
  if (refusal?.current) throw new Conflict(refusal.error, refusal.current);
  throw new Error(refusal?.error ?? `The server answered ${response.status}. See its terminal.`);
}

export async function checkAccess(): Promise<void> {
  access.value = await (await request("data/access")).json();
}

function open(project: string): Source {
  const url = (route: string, query: Record<string, string> = {}) =>
    `data/${route}?${new URLSearchParams({ project, ...query })}`;
  const read = async (route: string, body: object) => (await request(url(route), body)).json();
  return {
    async changes(cursor) {
      if (!cursor) checkAccess().catch(() => {}); // the catalog reports the same fault
      const response = await request(cursor ? url("catalog", { cursor }) : url("opening"));
      const text = await response.text();
      return text ? JSON.parse(text) : null;
    },
    ask: async (name, args) => (await read("ask", { name, args })).answer,
    async curves(wanted, question) {
      const response = await request(url("curves"), { wanted, ...question });
      return unpack(
        await response.arrayBuffer(),
        wanted.map(([, , start]) => start),
      );
    },
    async aligned({ groups, points, ...question }) {
      const body = { ...question, groups, max_points: points };
      const response = await request(url("aligned"), body);
      return unpack(
        await response.arrayBuffer(),
        groups.flat().map(() => 0),
      );
    },
    anomalies: (run, keys) => read("anomalies", { run, keys }),
    histograms: (run, key, steps, most) => read("histograms", { run, key, steps, most }),
    results: (runs, keys) => read("results", { runs, keys }),
    briefResults: (runs, keys) => read("briefResults", { runs, keys }),
    logged: (run, key, step) => read("logged", { run, key, step }),
    table: (name, run) => read("table", { name, run }),
    manifest: (artifact, { version }) => read("manifest", { spec: `${artifact}:v${version}` }),
    traces: (search) => read("traces", search),
    mediaUrl: (name, download) => url("media", download ? { name, download: "1" } : { name }),
    blobUrl: (digest, name) => url("blob", { digest, name }),
    plotly: async () => (await request(url("plotly"))).text(),
    bin: () => read("bin", {}),
    aliasMoves: (artifact) => read("aliasMoves", { artifact }),
    sql: (sql) => read("sql", { sql }),
    edit: async (name, args) => (await read("edit", { name, args }).finally(announceEdit)).answer,
  };
}

type Header = [
  index: number,
  total: number,
  resumes: number[],
  branches: number[],
  length: number,
  names: string[],
];

/** The reverse of frames.py. `starts` has the first place of each curve that was asked for. */
function unpack(frame: ArrayBuffer, starts: number[]): (Curve | null)[] {
  const size = new DataView(frame).getUint32(0, true);
  const headers: Header[] = JSON.parse(new TextDecoder().decode(new Uint8Array(frame, 4, size)));
  const curves: (Curve | null)[] = starts.map(() => null);
  let offset = 4 + size;
  for (const [index, total, resumes, branches, length, names] of headers) {
    const columns: Record<string, Float64Array> = {};
    for (const name of names) {
      columns[name] = new Float64Array(frame, offset, length);
      offset += 8 * length;
    }
    const { x, value, step = x, mean = value } = columns;
    const place = columns.place ?? value.map((_, at) => starts[index] + at);
    curves[index] = { total, resumes, branches, place, x, step, value, mean };
  }
  return curves;
}
