// The leaderboard.

import "./Runs.css";
import { useMemo } from "preact/hooks";
import { RunLink, Tags } from "../parts/blocks";
import { Button, Choice, Picker } from "../parts/controls";
import { formatCount, formatDuration, formatTime } from "../parts/format";
import { type Column, Grid } from "../parts/Grid";
import { distinctName } from "../parts/RunName";
import { change, link, setting, settings } from "../state/address";
import { goals, keysOf, progress, type Run, runs, statusOf } from "../state/project";
import {
  comparableRuns,
  type Group,
  grouping,
  groupings,
  isShown,
  settingNames,
  showAll,
  showOnly,
  toggleRun,
} from "../state/selection";
import { RunActions } from "./editing/RunActions";
import { Verdict } from "./runs/Confidence";
import {
  type Field,
  type MetricField,
  metricField,
  RunFilter,
  runningTimeOf,
  settingField,
  useListed,
  useMainMetrics,
  useValues,
  useVaried,
  ValueChoice,
  withMarks,
} from "./runs/fields";
import { GROUP, meanColumn, SIZE, sharedColumn } from "./runs/Groups";
import { NoRuns } from "./runs/NoRuns";
import { RunStatus } from "./runs/RunStatus";

const FIRST_METRICS = 4;
const FIRST_SETTINGS = 12;

export function Runs() {
  const listed = useListed();
  return useMemo(() => <Leaderboard listed={listed} />, [listed]);
}

function Leaderboard({ listed }: { listed: Run[] }) {
  const main = useMainMetrics(runs.value);
  const varied = useVaried(listed.length > 1 ? listed : runs.value);
  const metrics = chosenOr("metrics", main.slice(0, FIRST_METRICS));
  const configs = chosenOr("configs", varied.slice(0, FIRST_SETTINGS));
  const fields = { results: metrics.map(metricField), settings: configs.map(settingField) };
  useValues(runs.value, fields.results);
  const oldestFirst = listed.toReversed(); // as `top` breaks ties
  return (
    <>
      <div class="toolbar">
        <RunFilter />
        <span class="spacer" />
        <Ticked />
        {groupings.value.length > 1 && (
          <Choice name="group" label="Group by" options={groupings.value} />
        )}
        <ValueChoice />
        <Columns name="metrics" label="Metrics" names={keysOf("number")} chosen={metrics} />
        <Columns name="configs" label="Config" names={settingNames.value} chosen={configs} />
        <RunActions />
      </div>
      {!listed.length ? (
        <NoRuns />
      ) : grouping.value ? (
        <GroupTable groups={grouping.value(oldestFirst)} {...fields} />
      ) : (
        <div class="card filling pinned">
          <RunTable listed={oldestFirst} {...fields} />
        </div>
      )}
    </>
  );
}

function Ticked() {
  const count = comparableRuns.value.filter(isShown).length;
  return (
    <>
      <Button
        label={count ? "Untick all" : "Tick all"}
        onClick={count ? () => showOnly([]) : showAll}
      />
      <a class="button" href={link("compare")}>
        Compare {formatCount(count)}
      </a>
    </>
  );
}

const TickedRun = ({ run }: { run: Run }) => (
  <span class="ticked-run">
    <input
      type="checkbox"
      aria-label={`Show ${distinctName(run)}`}
      title="Show in the charts and the comparison, or choose for an edit"
      checked={isShown(run)}
      onChange={() => toggleRun(run)}
    />
    <RunLink run={run} />
  </span>
);

interface Fields {
  results: MetricField[];
  settings: Field[];
}

/** Best first, if the first metric has a goal. */
function sorting([first]: MetricField[], otherwise: string) {
  const ranked = goals.value.has(first?.label) && (first.descendingFirst ? "-" : "+") + first.id;
  return {
    sort: setting("sort") || ranked || otherwise,
    onSort: (sort: string) => change({ sort }),
  };
}

function RunTable({ listed, results, settings }: Fields & { listed: Run[] }) {
  const marked = results.map((field) => withMarks(field, listed));
  return (
    <Grid
      label="Runs"
      rows={listed}
      columns={[NAME, STATUS, ...marked, ...settings, ...labels(listed), STEP, DURATION, STARTED]}
      keyOf={(run) => run.id}
      {...sorting(results, "-started")}
    />
  );
}

/** The runs of the group whose name was clicked follow below. */
function GroupTable({ groups, ...fields }: Fields & { groups: Group[] }) {
  const others = fields.settings.filter((field) => field.id !== setting("group"));
  const means = fields.results.map((field) => meanColumn(field, groups));
  const columns: Column<Group>[] = [GROUP, SIZE, ...means, ...others.map(sharedColumn)];
  const opened = groups.find((group) => group.label === setting("opened"));
  return (
    <div class="grouped pinned">
      <Verdict groups={groups} fields={fields.results} />
      <div class="card">
        <Grid
          label="Groups"
          rows={groups}
          columns={columns}
          keyOf={(group) => group.label}
          {...sorting(fields.results, "")}
        />
      </div>
      {opened && (
        <div class="card">
          <RunTable listed={opened.runs} {...fields} />
        </div>
      )}
    </div>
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
  cell: (run) => <TickedRun run={run} />,
};
const STATUS: Field = {
  id: "status",
  label: "Status",
  value: statusOf,
  cell: (run) => <RunStatus run={run} />,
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
  value: runningTimeOf,
  cell: (run) => formatDuration(runningTimeOf(run)),
};
const STARTED: Field = {
  id: "started",
  label: "Started",
  descendingFirst: true,
  value: (run) => run.started,
  cell: (run) => <span class="muted">{formatTime(run.started)}</span>,
};
