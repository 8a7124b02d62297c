// One run: how it went, what it was given and how it was launched.

import "./Run.css";
import { ChartGrid } from "../charts/ChartGrid";
import { library } from "../data/library";
import type { Json } from "../data/model";
import { asNumber } from "../data/values";
import { Card, Dot, type Fact, Facts, Problem, RunById, RunLink, Tags } from "../parts/blocks";
import { Search, searched } from "../parts/controls";
import { type OpenDialog, useDialog } from "../parts/Dialog";
import { exactText, formatCount, formatDuration, formatTime, plural } from "../parts/format";
import { Clipped, type Column, Grid } from "../parts/Grid";
import { useResults } from "../parts/hooks";
import { numberText } from "../parts/numbers";
import { link, setting } from "../state/address";
import { alertsByRun, byName, keysOf, progress, type Run, runs, runsById } from "../state/project";
import { byInterest, exactResultOf, hasKey, type Which } from "../state/results";
import { AlertList } from "./Alerts";
import { RunArtifacts } from "./artifacts/RunArtifacts";
import { MissingRun } from "./editing/Bin";
import { Notes, RunEdits } from "./editing/RunEdits";
import { exportedOutputs } from "./logs/output";
import { Attempts } from "./runs/Attempts";
import { Ending } from "./runs/Ending";
import { runningTimeOf } from "./runs/fields";
import { launchOf, useAttempts } from "./runs/launch";
import { RunStatus } from "./runs/RunStatus";

export function RunPage() {
  const id = setting("run");
  const run = runsById.value.get(id);
  // Here, so that what is being typed stays when someone else deletes the run.
  const [dialog, open] = useDialog();
  return (
    <>
      {run ? <Details key={id} run={run} open={open} /> : <MissingRun id={id} />}
      {dialog}
    </>
  );
}

function Details({ run, open }: { run: Run; open: OpenDialog }) {
  useResults([run], null);
  const loaded = useAttempts([run]);
  const attempts = loaded.value?.get(run.id) ?? [];
  const { facts, packages } = launchOf(attempts.at(-1));
  const alerts = alertsByRun.value.get(run.id);
  const texts = [...run.chosen].filter(([, value]) => asNumber(value) === undefined);
  return (
    <div class="run-page">
      <Heading run={run} open={open} />
      <Problem message={loaded.error} />
      <Ending run={run} attempts={attempts} />
      <div class="halves">
        <div>
          <Notes run={run} open={open} />
          <Metrics run={run} />
          {texts.length > 0 && (
            <Card title="Summary">
              <Values values={texts} />
            </Card>
          )}
          {alerts && (
            <Card title="Alerts">
              <AlertList alerts={alerts} />
            </Card>
          )}
          {attempts.length > 1 && <Attempts attempts={attempts} />}
          <Family run={run} />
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

function Heading({ run, open }: { run: Run; open: OpenDialog }) {
  const { step, rows, ownRows } = progress.value.get(run.id) ?? {};
  const alone = { runs: "none", except: run.id, filter: null };
  const kinds = (["media", "table", "report"] as const).filter((kind) =>
    keysOf(kind).some((key) => hasKey(run, key)),
  );
  const figures = {
    Started: formatTime(run.started),
    Duration: formatDuration(runningTimeOf(run)),
    "Last step": step == null ? "–" : formatCount(step),
    Rows: formatCount(ownRows ?? rows ?? 0),
    Group: run.group,
    Id: run.id,
  };
  return (
    <>
      <header>
        <Dot colour={run.colour} />
        <h2>{run.name}</h2>
        <RunStatus run={run} />
        <Tags names={run.tags} />
        <RunEdits run={run} open={open} />
        <span class="spacer" />
        <Search name="keys" label="Search keys" />
        {["Charts", ...kinds.map((kind) => PAGES[kind])].map((label) => (
          <a key={label} class="button" href={link(label.toLowerCase(), alone)}>
            {label}
          </a>
        ))}
        {(library.live || exportedOutputs.value.includes(run.id)) && (
          <a class="button" href={link("logs")}>
            Logs
          </a>
        )}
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

const DIGITS = 7;

function Metrics({ run }: { run: Run }) {
  const keys = byInterest(
    searched(keysOf("number"), setting("keys")).filter((key) => hasKey(run, key)),
  );
  const column = (which: Which, label: string): Column<string> => {
    const value = (key: string) => exactResultOf(run, key, which);
    return { id: which, label, value, cell: (key) => numberText(value(key), DIGITS) };
  };
  const columns: Column<string>[] = [
    { id: "key", label: "Metric", value: (key) => key, cell: (key) => <Clipped text={key} /> },
    column("last", "Last"),
    column("min", "Lowest"),
    column("max", "Highest"),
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

/** The run that it came from, and those that came from it. */
function Family({ run }: { run: Run }) {
  const children = runs.value.filter(({ parent }) => parent === run.id).reverse();
  if (!run.parent && !children.length) return null;
  const at = ({ forkStep }: Run, fork: string, other: string) =>
    forkStep === undefined ? other : `${fork} at step ${formatCount(forkStep)}`;
  const rows = children.map(
    (child): Fact => [at(child, "Fork", "Child"), <RunLink key={child.id} run={child} />],
  );
  if (run.parent)
    rows.unshift([at(run, "Parent, left", "Parent"), <RunById key="parent" id={run.parent} />]);
  return (
    <Card title="Parent and forks">
      <Facts rows={rows} />
    </Card>
  );
}
