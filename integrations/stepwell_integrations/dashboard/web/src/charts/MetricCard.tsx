// One or more numeric metrics, as lines, or as bars if no run has more than one value.

import { useMemo, useState } from "preact/hooks";
import { asNumber } from "../data/values";
import { Problem } from "../parts/blocks";
import { IconButton } from "../parts/controls";
import { formatCount } from "../parts/format";
import { useLoaded } from "../parts/hooks";
import { markOf, type Run } from "../state/project";
import { grouping } from "../state/selection";
import { Bars } from "./Bars";
import { ChartCard, type ChartProps } from "./ChartCard";
import { LineChart } from "./LineChart";
import { shortened } from "./labels";
import { DASHES, type Series, type Single, strokeOfKey } from "./lines";
import { saveEveryPoint, seriesOf, summarised } from "./loading";
import { oneOf, RunChoice } from "./OneRun";
import { PlotCommand } from "./PlotCommand";
import { Swatch } from "./readout";
import type { Legend } from "./saving";
import { type Axis, axisOf, flipLogY, isLogX, isLogY, zoomOf } from "./view";

const MOST_KEYS_NAMED = 256;
const POINTS_PER_PIXEL = 2.5;
const POINTS_PER_CHART = 25_000;

export function MetricCard(props: ChartProps) {
  const { actions, system } = props;
  const { title, keys } = props.chart;
  const [axis, log] = [axisOf(system, keys), isLogY(title)];
  const isDeclared = axis.id !== axisOf(system).id;
  const chart = isDeclared ? { ...props.chart, unit: `by ${axis.label}` } : props.chart;
  // Colour tells runs apart, unless the keys are too many for dashes.
  const isCrowded = keys.length > DASHES.length && props.runs.length > 1;
  const choice = isCrowded ? oneOf(props.runs, keys, system) : null;
  const runs = choice?.run ? [choice.run] : props.runs;
  const [isAsked, setAsked] = useState(false);
  const tools = (
    <>
      <button
        type="button"
        class="ghost log"
        title="Log axis"
        aria-label="Log axis"
        aria-pressed={log}
        onClick={() => flipLogY(chart.title)}
      >
        log
      </button>
      <IconButton
        label="Command for a paper's figure"
        icon="chart"
        onClick={() => setAsked(true)}
      />
    </>
  );
  return (
    <>
      <ChartCard
        {...{ chart, actions, tools }}
        onCsv={() => saveEveryPoint(title, { runs, keys, axis, system })}
        body={(legend, width) => (
          <>
            {choice && <RunChoice {...choice} />}
            <Body {...{ keys, runs, system, axis, legend, width, log }} shown={props.runs} />
          </>
        )}
      />
      {isAsked && (
        <PlotCommand {...{ runs, keys, axis, system, log }} onClose={() => setAsked(false)} />
      )}
    </>
  );
}

interface BodyProps extends Pick<ChartProps, "runs" | "system"> {
  /** All that are shown, of which `runs` may be one. */
  shown: Run[];
  keys: string[];
  axis: Axis;
  legend: Legend;
  width: number;
  log: boolean;
}

function Body({ width, legend, log, ...props }: BodyProps) {
  const { keys, runs, system } = props;
  const [zoom, logX] = [zoomOf(props.axis), isLogX(props.axis)];
  // A power of two, so that hiding a run or resizing the window seldom asks for the curves again.
  const most = Math.min(POINTS_PER_PIXEL * width, POINTS_PER_CHART / (runs.length * keys.length));
  const points = 2 ** Math.round(Math.log2(Math.max(most, 64)));
  const marks = runs.map((run) => markOf(run, system)).join();
  const request = { ...props, points, zoom, logX, groups: runs.length > 1 ? grouping.value : null };
  const { value, error } = useLoaded(
    async () => ({ ...request, series: await seriesOf(request) }),
    [props.shown, marks, String(keys), props.axis.id, String(zoom), logX, points, request.groups],
  );
  const summaries = useMemo(
    () => (value && !system ? summarised(value.runs, value.keys) : []),
    [value],
  );
  if (error && !value) return <Problem message={error} />;
  if (!value) return <div class="loading" />;
  const { series, axis, groups } = value;
  const oneRun = value.runs.length === 1;
  const singles = !system && singlesOf(series, summaries);
  if (singles) return <Bars {...{ singles, keys, groups, log }} />;
  if (!series.length) return <p class="blank">{blankReason(runs, keys, axis)}</p>;
  return (
    <>
      {keys.length > 1 && <KeyNames keys={value.keys} oneRun={oneRun} />}
      <LineChart
        {...{ series, summaries, oneRun, system, axis, groups, legend }}
        keys={value.keys}
        logY={log}
      />
      {error && <p class="aside stale">Not up to date: {error}</p>}
    </>
  );
}

function KeyNames({ keys, oneRun }: { keys: string[]; oneRun: boolean }) {
  const names = shortened(keys.slice(0, MOST_KEYS_NAMED), keys.length > DASHES.length ? 0 : 40);
  return (
    <p class="keys">
      {names.map((name, index) => (
        <span key={keys[index]} title={keys[index]}>
          <Swatch stroke={strokeOfKey(index, oneRun, "currentColor")} />
          {name}
        </span>
      ))}
      {keys.length > names.length && `and ${formatCount(keys.length - names.length)} more`}
    </p>
  );
}

function blankReason(runs: Run[], keys: string[], axis: Axis): string {
  if (!keys.length) return "Choose the metrics for this chart.";
  if (!runs.length) return "No runs are shown.";
  return Array.isArray(axis.x)
    ? `No shown run has both this and ${axis.label}.`
    : "No shown run has this metric.";
}

/** Null if there is a curve to draw, or nothing at all. */
function singlesOf(series: Series[], summaries: Single[]): Single[] | null {
  if (series.some(({ curve }) => curve.total > 1)) return null;
  const logged = series
    .filter(({ run, key }) => asNumber(run.chosen.get(key)) === undefined)
    .map(({ run, key, curve }) => ({ run, key, value: curve.value[0] }));
  return logged.length || summaries.length ? [...logged, ...summaries] : null;
}
