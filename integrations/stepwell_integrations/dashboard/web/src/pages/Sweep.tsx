// How a result depends on the settings, across the filtered runs.

import "./Sweep.css";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { Card, Empty, RunLink } from "../parts/blocks";
import { asOptions, Button, Choice, chosenOf, type Option, Picker } from "../parts/controls";
import { exactText, plural, shortText } from "../parts/format";
import { Grid } from "../parts/Grid";
import { useResults } from "../parts/hooks";
import { distinctName } from "../parts/RunName";
import { change, link, settings } from "../state/address";
import { shade } from "../state/colours";
import { goals, keysOf, type Run, runsById } from "../state/project";
import { hasKey } from "../state/results";
import { filteredRuns, highlighted, showOnly } from "../state/selection";
import {
  type Field,
  metricField,
  RunFilter,
  settingField,
  useMainMetrics,
  useVaried,
  ValueChoice,
  withMarks,
} from "./runs/fields";
import { NoRuns } from "./runs/NoRuns";
import { type Axis, axisOf, rangedSettings, rangeTest } from "./sweep/axes";
import { Importance } from "./sweep/Importance";
import { Parallel } from "./sweep/Parallel";
import { pointAtNothing } from "./sweep/pointing";
import { Scatter } from "./sweep/Scatter";

const FIRST_AXES = 8;
const EXAMPLE = `for lr in (1e-4, 1e-3, 1e-2):
    with stepwell.init("sweep", config={"lr": lr}) as run:
        run.log({"val/loss": train(lr)})`;

export function Sweep() {
  useEffect(() => pointAtNothing, []);
  const listed = filteredRuns.value;
  const metrics = asOptions([...new Set([...useMainMetrics(listed), ...keysOf("number")])]);
  const metric = chosenOf("metric", metrics);
  const varied = useVaried(listed);
  const usual = [...new Set([...varied.slice(0, FIRST_AXES), ...rangedSettings()])];
  const keys = settings("axes").length ? settings("axes") : usual;
  const choices = [...varied.map(settingField), ...metrics.map(([key]) => metricField(key))];
  const across = choices.map(({ id, label }): Option => [id, label]);
  const x = choices.find((field) => field.id === chosenOf("across", across));
  useResults(listed, x && x.kind !== "config" ? [metric, x.label] : [metric]);
  const runs = listed.filter((run) => hasKey(run, metric)).reverse(); // as `top` breaks ties
  const result = withMarks(metricField(metric), runs);
  return (
    <>
      <div class="toolbar">
        <RunFilter />
        <span class="spacer" />
        {metric && <Choice name="metric" label="Metric" options={metrics} />}
        <ValueChoice />
        <Picker
          label="Axes"
          icon="plus"
          names={[...new Set([...varied, ...keys])]}
          chosen={keys}
          onChange={(axes) => change({ axes })}
        />
      </div>
      {!listed.length ? (
        <NoRuns />
      ) : !x || !metric || (!keys.length && metrics.length < 2) ? (
        <Empty title="Nothing varies yet" code={EXAMPLE}>
          A sweep needs runs with different configs and a metric in common.
        </Empty>
      ) : (
        <Views {...{ runs, x, across }} fields={[...keys.map(settingField), result]}>
          <Importance runs={listed} result={result} />
        </Views>
      )}
    </>
  );
}

interface ViewsProps {
  runs: Run[];
  /** The last is the result. */
  fields: Field[];
  x: Field;
  across: Option[];
  children: ComponentChildren;
}

function Views(props: ViewsProps) {
  const { runs, fields } = props;
  const axes = fields.map((field) => axisOf(field, runs));
  const result = axes[axes.length - 1];
  const ranges = axes.map(rangeTest);
  const kept = runs.map((run) => ranges.every((holds) => !holds || holds(run)));
  const colours = result.places.map((place) =>
    place < 0 ? "var(--muted)" : shade(goals.value.get(result.label) === "min" ? 1 - place : place),
  );
  const chosen = runs.filter((_, at) => kept[at]);
  const drawing = { runs, colours, kept };
  const chart = () => {
    showOnly(chosen);
    location.hash = link("charts");
  };
  return (
    <div class="sweep">
      <Card
        title={`${plural(runs.length, "run")} with ${result.label}`}
        aside={
          <>
            <PointedRun axes={axes} />
            {ranges.some(Boolean) && (
              <Button label="Clear ranges" onClick={() => change({ range: null })} />
            )}
          </>
        }
      >
        <Parallel axes={axes} {...drawing} />
      </Card>
      {props.children}
      <Card
        title={`${result.label} against`}
        aside={<Choice name="across" label="X" options={props.across} />}
      >
        <Scatter x={axisOf(props.x, runs)} y={result} {...drawing} />
      </Card>
      <Card
        title={plural(chosen.length, "run") + (ranges.some(Boolean) ? " in the ranges" : "")}
        aside={<Button label="Chart these" icon="chart" onClick={chart} />}
      >
        <Grid
          label="Runs of the sweep"
          rows={chosen}
          columns={[NAME, fields[fields.length - 1], ...fields.slice(0, -1)]}
          firstSort={(result.descendingFirst ? "-" : "+") + result.id}
          keyOf={(run) => run.id}
          pageSize={20}
        />
      </Card>
    </div>
  );
}

const NAME: Field = {
  id: "name",
  label: "Run",
  value: (run) => run.name,
  cell(run) {
    const point = () => {
      highlighted.value = [run.id];
    };
    const leaving = { onPointerLeave: pointAtNothing, onFocusOut: pointAtNothing };
    return (
      <div onPointerEnter={point} onFocusIn={point} {...leaving}>
        <RunLink run={run} />
      </div>
    );
  },
};

function PointedRun({ axes }: { axes: Axis[] }) {
  const run = runsById.value.get(highlighted.value[0]);
  if (!run) return <span class="pointed-run">Drag along an axis to narrow the runs</span>;
  return (
    <span class="pointed-run">
      <b>{distinctName(run)}</b>
      {axes.toReversed().map(({ id, label, kind, value }) => (
        <span key={id}>
          {label} <b>{(kind === "config" ? exactText : shortText)(value(run))}</b>
        </span>
      ))}
    </span>
  );
}
