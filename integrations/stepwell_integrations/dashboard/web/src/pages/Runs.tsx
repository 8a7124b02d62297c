// The leaderboard.

import "./Runs.css";
import { useMemo } from "preact/hooks";
import { RunLink, StatusBadge, Tags } from "../parts/blocks";
import { Button, Picker } from "../parts/controls";
import { formatCount, formatDuration, formatTime, shortText } from "../parts/format";
import { Grid } from "../parts/Grid";
import { useResults } from "../parts/hooks";
import { change, link, setting, settings } from "../state/address";
import { durationOf, goals, keysOf, progress, type Run, runs, statusOf } from "../state/project";
import { filteredRuns, isShown, setShown, settingNames, toggleRun } from "../state/selection";
import {
  type Field,
  metricField,
  RunFilter,
  settingField,
  useMainMetrics,
  useVaried,
  ValueChoice,
} from "./runs/fields";
import { NoRuns } from "./runs/NoRuns";

const FIRST_METRICS = 4;
const FIRST_SETTINGS = 12;

export function Runs() {
  const listed = filteredRuns.value;
  const main = useMainMetrics(runs.value);
  const varied = useVaried(listed.length > 1 ? listed : runs.value);
  const allSettings = useMemo(() => settingNames(runs.value), [runs.value]);
  const metrics = chosenOr("metrics", main.slice(0, FIRST_METRICS));
  const configs = chosenOr("configs", varied.slice(0, FIRST_SETTINGS));
  useResults(runs.value, metrics);
  const results = metrics.map((key) => withBestMarked(key, listed));
  const ranking = goals.value.has(metrics[0]) ? results[0] : STARTED;
  const columns = [NAME, STATUS, ...results, ...configs.map(settingField), ...labels(listed)];
  const ticked = listed.filter(isShown).length;
  return (
    <>
      <div class="toolbar">
        <RunFilter />
        <span class="spacer" />
        <Button
          label={ticked ? "Untick all" : "Tick all"}
          onClick={() => setShown(listed, !ticked)}
        />
        <a class="button" href={link("compare")}>
          Compare {formatCount(ticked)}
        </a>
        <ValueChoice />
        <Columns name="metrics" label="Metrics" names={keysOf("number")} chosen={metrics} />
        <Columns name="configs" label="Config" names={allSettings} chosen={configs} />
      </div>
      {listed.length ? (
        <div class="card filling pinned">
          <Grid
            label="Runs"
            rows={listed}
            columns={[...columns, STEP, DURATION, STARTED]}
            keyOf={(run) => run.id}
            sort={setting("sort") || (ranking.descendingFirst ? "-" : "+") + ranking.id}
            onSort={(sort) => change({ sort })}
          />
        </div>
      ) : (
        <NoRuns />
      )}
    </>
  );
}

/** An empty entry stands for a choice of no columns. */
function chosenOr(name: string, usual: string[]): string[] {
  return settings(name).length ? settings(name).filter(Boolean) : usual;
}

function Columns(props: { name: string; label: string; names: string[]; chosen: string[] }) {
  const onChange = (chosen: string[]) => change({ [props.name]: chosen.length ? chosen : [""] });
  return props.names.length ? <Picker {...props} icon="plus" onChange={onChange} /> : null;
}

function withBestMarked(key: string, among: Run[]): Field {
  const field = metricField(key);
  const sound = among.filter((run) => !run.diverged).map(field.value);
  const values = sound.filter((value): value is number => Number.isFinite(value));
  const goal = values.length > 1 ? goals.value.get(key) : undefined;
  const best = goal && values.reduce((a, b) => Math[goal](a, b));
  const cell = (run: Run) => {
    const value = field.value(run);
    const isBest = goal && value === best && !run.diverged;
    const mark = isBest ? "best" : Number.isFinite(value ?? 0) ? undefined : "not-finite";
    return (
      <span class={mark} title={value?.toString()}>
        {shortText(value)}
      </span>
    );
  };
  return { ...field, cell };
}

function labels(among: Run[]): Field[] {
  const group: Field = { id: "group", label: "Group", value: (run) => run.group ?? undefined };
  const tags: Field = {
    id: "tags",
    label: "Tags",
    value: (run) => run.tags.join() || undefined,
    cell: (run) => <Tags names={run.tags} />,
  };
  return [group, tags].filter((field) => among.some(field.value));
}

const NAME: Field = {
  id: "name",
  label: "Run",
  value: (run) => run.name,
  cell: (run) => (
    <span class="ticked-run">
      <input
        type="checkbox"
        aria-label={`Show ${run.name}`}
        title="Show in the charts and the comparison"
        checked={isShown(run)}
        onChange={() => toggleRun(run)}
      />
      <RunLink run={run} />
    </span>
  ),
};
const STATUS: Field = {
  id: "status",
  label: "Status",
  value: statusOf,
  cell: (run) => <StatusBadge status={statusOf(run)} />,
};
const STEP: Field = {
  id: "step",
  label: "Step",
  descendingFirst: true,
  value: (run) => progress.value.get(run.id)?.step ?? undefined,
};
const DURATION: Field = {
  id: "duration",
  label: "Duration",
  descendingFirst: true,
  value: durationOf,
  cell: (run) => formatDuration(durationOf(run)),
};
const STARTED: Field = {
  id: "started",
  label: "Started",
  descendingFirst: true,
  value: (run) => run.started,
  cell: (run) => <span class="muted">{formatTime(run.started)}</span>,
};
