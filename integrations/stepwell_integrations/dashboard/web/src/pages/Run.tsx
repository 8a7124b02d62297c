// One run: how it went, what it was given and how it was launched.

import "./Run.css";
import { ChartGrid } from "../charts/ChartGrid";
import type { Json } from "../data/model";
import { asNumber, seconds } from "../data/values";
import { Card, Dot, Empty, Facts, Problem, StatusBadge, Tags } from "../parts/blocks";
import { Search, searched } from "../parts/controls";
import { exactText, formatCount, formatDuration, formatTime, plural } from "../parts/format";
import { Clipped, type Column, Grid } from "../parts/Grid";
import { useResults } from "../parts/hooks";
import { link, setting } from "../state/address";
import {
  alertsByRun,
  byName,
  durationOf,
  keysOf,
  progress,
  type Run,
  runsById,
  statusOf,
} from "../state/project";
import { hasKey, resultOf } from "../state/results";
import { AlertList } from "./Alerts";
import { RunArtifacts } from "./artifacts/RunArtifacts";
import { type Attempt, launchOf, useAttempts } from "./runs/launch";

export function RunPage() {
  const id = setting("run");
  const run = runsById.value.get(id);
  if (run) return <Details key={id} run={run} />;
  return (
    <Empty title="There is no such run" icon="warning">
      It may have been deleted, or left out of this export. <a href={link("runs")}>See all runs</a>
    </Empty>
  );
}

function Details({ run }: { run: Run }) {
  useResults([run], null);
  const loaded = useAttempts([run]);
  const attempts = loaded.value?.get(run.id) ?? [];
  const { facts, packages } = launchOf(attempts.at(-1));
  const alerts = alertsByRun.value.get(run.id);
  const error = attempts.at(-1)?.error;
  const notes = [...run.chosen].filter(([, value]) => asNumber(value) === undefined);
  return (
    <div class="run-page">
      <Heading run={run} />
      <Problem message={loaded.error} />
      {run.status === "crashed" && (
        <Problem message="The process vanished before it finished the run, as when it is killed or runs out of memory." />
      )}
      {error && (
        <Card title="Traceback">
          <pre class="traceback">{error}</pre>
        </Card>
      )}
      <div class="halves">
        <div>
          <Metrics run={run} />
          {notes.length > 0 && (
            <Card title="Summary">
              <Values values={notes} />
            </Card>
          )}
          {alerts && (
            <Card title="Alerts">
              <AlertList alerts={alerts} />
            </Card>
          )}
          {attempts.length > 1 && <Attempts attempts={attempts} />}
          <RunArtifacts run={run} />
        </div>
        <div>
          <Card title="Config">
            <Values values={run.settings} />
          </Card>
          <Card title="Provenance">
            <Values values={facts} />
            {packages.size > 0 && (
              <details>
                <summary>{plural(packages.size, "package")}</summary>
                <Values values={packages} />
              </details>
            )}
          </Card>
        </div>
      </div>
      <div>
        <ChartGrid runs={[run]} />
      </div>
    </div>
  );
}

const PAGES = { media: "Media", table: "Tables", report: "Reports" } as const;

function Heading({ run }: { run: Run }) {
  const { step, rows } = progress.value.get(run.id) ?? {};
  const alone = { runs: "none", except: run.id, filter: null };
  const kinds = (["media", "table", "report"] as const).filter((kind) =>
    keysOf(kind).some((key) => hasKey(run, key)),
  );
  const figures = {
    Started: formatTime(run.started),
    Duration: formatDuration(durationOf(run)),
    "Last step": step == null ? "–" : formatCount(step),
    Rows: formatCount(rows ?? 0),
    Group: run.group,
    Id: run.id,
  };
  return (
    <>
      <header>
        <Dot colour={run.colour} />
        <h2>{run.name}</h2>
        <StatusBadge status={statusOf(run)} />
        <Tags names={run.tags} />
        <span class="spacer" />
        <Search name="keys" label="Search keys" />
        {["Charts", ...kinds.map((kind) => PAGES[kind])].map((label) => (
          <a key={label} class="button" href={link(label.toLowerCase(), alone)}>
            {label}
          </a>
        ))}
      </header>
      <dl class="figures">
        {Object.entries(figures).map(
          ([name, value]) =>
            value && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
    </>
  );
}

function Values({ values }: { values: Iterable<[string, Json]> }) {
  const byKey = new Map(values);
  const keys = searched([...byKey.keys()].sort(byName), setting("keys"));
  const shown = (key: string) => <Clipped text={exactText(byKey.get(key))} />;
  return <Facts rows={keys.map((key) => [key, shown(key)])} />;
}

function Metrics({ run }: { run: Run }) {
  const keys = searched(keysOf("number"), setting("keys")).filter((key) => hasKey(run, key));
  const columns: Column<string>[] = [
    { id: "key", label: "Metric", value: (key) => key, cell: (key) => <Clipped text={key} /> },
    { id: "last", label: "Last", value: (key) => resultOf(run, key) },
    { id: "min", label: "Lowest", value: (key) => resultOf(run, key, "min") },
    { id: "max", label: "Highest", value: (key) => resultOf(run, key, "max") },
  ];
  return (
    <Card title="Metrics">
      {keys.length ? (
        <Grid label="Metrics" rows={keys} columns={columns} />
      ) : (
        <p class="note">None</p>
      )}
    </Card>
  );
}

function Attempts({ attempts }: { attempts: Attempt[] }) {
  return (
    <Card title="Attempts">
      <ol class="attempts">
        {attempts.map(({ attempt_id, status, started_at, from_step, error }, at) => (
          <li key={attempt_id}>
            <p>
              <b>{at + 1}</b>
              <StatusBadge status={status} />
              {from_step !== null && `From step ${formatCount(from_step)}`}
              <span class="spacer" />
              <span class="muted">{formatTime(seconds(started_at), true)}</span>
            </p>
            {error && at < attempts.length - 1 && (
              <details>
                <summary>{error.trimEnd().split("\n").at(-1)}</summary>
                <pre class="traceback">{error}</pre>
              </details>
            )}
          </li>
        ))}
      </ol>
    </Card>
  );
}
