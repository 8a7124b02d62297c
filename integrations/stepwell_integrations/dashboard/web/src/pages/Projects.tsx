// Every project of the data folder, with its live and failed runs.

import "./Projects.css";
import { useEffect, useState } from "preact/hooks";
import { Empty, Problem } from "../parts/blocks";
import { Search, searched } from "../parts/controls";
import { formatCount, formatTime, plural } from "../parts/format";
import { Clipped, type Column, Grid } from "../parts/Grid";
import { freshLink, setting } from "../state/address";
import { pause } from "../state/project";

type Named = [id: string, name: string];
type Counted = "running" | "failed" | "crashed";

/** From overview.py. */
interface Entry {
  name: string;
  written: number;
  /** Null until the server has read the project. */
  facts: Partial<
    Record<Counted | "runs", number> & { live: Named[]; dead: Named[]; error: string }
  > | null;
}

const POLL_MS = 3000;

function useOverview() {
  const [state, setState] = useState<{ entries?: Entry[]; error?: string }>({});
  useEffect(() => {
    let stopped = false;
    (async () => {
      while (!stopped) {
        const response = await fetch("data/overview").catch(() => null);
        const entries: Entry[] | null = response?.ok
          ? await response.json().catch(() => null)
          : null;
        const error = "The server does not answer. Is `stepwell show` still running?";
        setState((last) => (entries ? { entries } : { ...last, error }));
        await pause(entries?.some(({ facts }) => !facts) ? 0 : POLL_MS);
      }
    })();
    return () => {
      stopped = true;
    };
  }, []);
  return state;
}

export function Projects() {
  const { entries, error } = useOverview();
  if (!entries) return error ? <Problem message={error} /> : <div class="loading" />;
  if (!entries.length) return <Empty title="No projects yet" code="stepwell demo" />;
  const names = entries.map(({ name }) => name);
  const found = new Set(searched(names, setting("projects")));
  const live = entries.reduce((sum, { facts }) => sum + (facts?.running ?? 0), 0);
  return (
    <>
      <div class="toolbar">
        <Search name="projects" label="Search projects" />
        <span class="muted" role="status">
          {plural(entries.length, "project")}, {plural(live, "live run")}
        </span>
      </div>
      <Problem message={error} />
      <div class="card filling projects">
        <Grid
          label="Projects"
          rows={entries.filter(({ name }) => found.has(name))}
          columns={COLUMNS}
          keyOf={({ name }) => name}
        />
      </div>
    </>
  );
}

function Count({ entry: { name, facts }, status }: { entry: Entry; status: Counted }) {
  const count = facts?.[status];
  if (!count) return null;
  return (
    <a
      class={`badge ${status}`}
      href={freshLink("runs", { project: name, filter: `status=${status}` })}
    >
      {formatCount(count)} {status}
    </a>
  );
}

function runsColumn(id: "live" | "dead", label: string, statuses: Counted[]): Column<Entry> {
  return {
    id,
    label,
    descendingFirst: true,
    value: ({ facts }) => statuses.reduce((sum, status) => sum + (facts?.[status] ?? 0), 0),
    cell: (entry) => (
      <span class="named-runs">
        {statuses.map((status) => (
          <Count key={status} {...{ entry, status }} />
        ))}
        {entry.facts?.[id]?.map(([run, name]) => (
          <a key={run} title={name} href={freshLink("run", { project: entry.name, run })}>
            {name}
          </a>
        ))}
      </span>
    ),
  };
}

const COLUMNS: Column<Entry>[] = [
  {
    id: "name",
    label: "Project",
    value: ({ name }) => name,
    cell: ({ name, facts }) => (
      <>
        <a class="run-link" href={freshLink("", { project: name })}>
          <span>{name}</span>
        </a>
        {facts?.error && (
          <div class="not-finite">
            <Clipped text={facts.error} />
          </div>
        )}
      </>
    ),
  },
  { id: "runs", label: "Runs", descendingFirst: true, value: ({ facts }) => facts?.runs },
  runsColumn("live", "Live", ["running"]),
  runsColumn("dead", "Failed", ["failed", "crashed"]),
  {
    id: "written",
    label: "Last changed",
    descendingFirst: true,
    value: ({ written }) => written,
    cell: ({ written }) => <span class="muted">{formatTime(written)}</span>,
  },
];
