// One or more numeric metrics, as lines, or as bars if no run has more than one value.

import { useMemo } from "preact/hooks";
import type { Wanted } from "../data/model";
import { asNumber } from "../data/values";
import { Problem } from "../parts/blocks";
import { useLoaded } from "../parts/hooks";
import { curveOf, type Range } from "../state/curves";
import { markOf, type Run, source } from "../state/project";
import { grouping } from "../state/selection";
import { Bars, type Single } from "./Bars";
import { ChartCard, type ChartProps } from "./ChartCard";
import { LineChart } from "./LineChart";
import { type Series, strokeOfKey } from "./lines";
import { Swatch } from "./readout";
import { type Legend, saveCsv } from "./saving";
import { type Axis, axisOf, flipLogY, isLogX, isLogY, originOf, zoomOf } from "./view";

const POINTS_PER_PIXEL = 2.5;
const POINTS_PER_CHART = 25_000;

export function MetricCard(props: ChartProps) {
  const { chart, actions } = props;
  const log = isLogY(chart.title);
  const tools = (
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
  );
  return (
    <ChartCard
      {...{ chart, actions, tools }}
      onCsv={() => saveEveryPoint(props)}
      body={(legend, width) => <Body {...{ ...props, legend, width, log }} />}
    />
  );
}

function Body(props: ChartProps & { legend: Legend; width: number; log: boolean }) {
  const { chart, runs, system, width, legend, log } = props;
  const { keys } = chart;
  const wantedAxis = axisOf(system);
  const [zoom, logX] = [zoomOf(wantedAxis), isLogX(wantedAxis)];
  // A power of two, so that hiding a run or resizing the window seldom asks for the curves again.
  const most = Math.min(POINTS_PER_PIXEL * width, POINTS_PER_CHART / (runs.length * keys.length));
  const points = 2 ** Math.round(Math.log2(Math.max(most, 64)));
  const marks = runs.map((run) => markOf(run, system)).join();
  const { value, error } = useLoaded(
    () => load(runs, keys, wantedAxis, system, points, zoom, logX),
    [runs, marks, String(keys), wantedAxis.id, String(zoom), logX, points],
  );
  const singles = useMemo(() => value && !system && singlesOf(value.series, runs, keys), [value]);
  if (error && !value) return <Problem message={error} />;
  if (!value) return <div class="loading" />;
  const { series, axis } = value;
  const oneRun = runs.length === 1;
  const groups = oneRun ? null : grouping.value;
  if (singles) return <Bars {...{ singles, keys, groups, log }} />;
  if (!series.length) return <p class="blank">{blankReason(runs, keys, axis)}</p>;
  return (
    <>
      {keys.length > 1 && (
        <p class="keys">
          {keys.map((key, index) => (
            <span key={key}>
              <Swatch stroke={strokeOfKey(index, oneRun, "currentColor")} />
              {key}
            </span>
          ))}
        </p>
      )}
      <LineChart {...{ series, keys, oneRun, system, axis, groups, legend }} logY={log} />
      {error && <p class="aside stale">Not up to date: {error}</p>}
    </>
  );
}

function blankReason(runs: Run[], keys: string[], axis: Axis): string {
  if (!keys.length) return "Choose the metrics for this chart.";
  if (!runs.length) return "No runs are shown.";
  return Array.isArray(axis.x)
    ? `No shown run has both this and ${axis.label}.`
    : "No shown run has this metric.";
}

async function load(
  runs: Run[],
  keys: string[],
  axis: Axis,
  system: boolean,
  points: number,
  zoom: Range | null,
  logX: boolean,
) {
  const found = await Promise.all(
    keys.flatMap((key) =>
      runs.map(async (run) => {
        const stored = zoom?.map((end) => end + originOf(axis, run)) as Range | undefined;
        const curve = await curveOf(run, key, { x: axis.x, system, points }, stored, logX);
        return curve ? [{ run, key, curve }] : [];
      }),
    ),
  );
  return { series: found.flat(), axis };
}

/** Null if there is a curve to draw, or nothing at all. */
function singlesOf(series: Series[], runs: Run[], keys: string[]): Single[] | null {
  if (series.some(({ curve }) => curve.total > 1)) return null;
  const logged = series
    .filter(({ run, key }) => asNumber(run.chosen.get(key)) === undefined)
    .map(({ run, key, curve }) => ({ run, key, value: curve.value[0] }));
  const singles = [...logged, ...summarised(runs, keys)];
  return singles.length ? singles : null;
}

const summarised = (runs: Run[], keys: string[]): Single[] =>
  keys.flatMap((key) =>
    runs.flatMap((run) => {
      const value = asNumber(run.chosen.get(key));
      return value === undefined ? [] : [{ run, key, value }];
    }),
  );

async function saveEveryPoint({ chart, runs, system }: ChartProps): Promise<void> {
  const axis = axisOf(system);
  const pairs = chart.keys.flatMap((key) => runs.map((run) => ({ run, key })));
  const wanted = pairs.map(({ run, key }): Wanted => [run.id, key, 0, null]);
  const curves = await source.peek().curves(wanted, { x: axis.x, points: null, system });
  const row = <Cell,>(run: Cell, id: Cell, key: Cell, step: Cell, x: Cell, value: Cell) => [
    ...[run, id, key],
    ...(system ? [] : [step]),
    ...(axis.x === "step" ? [] : [x]),
    value,
  ];
  function* rows() {
    const unit = { number: axis.label, duration: "seconds", date: "unix_time" }[axis.unit];
    yield row("run", "run_id", "metric", "step", unit, "value");
    for (const [index, { run, key }] of pairs.entries()) {
      const { step, x, value = [] } = curves[index] ?? {};
      for (let at = 0; step && x && at < value.length; at++) {
        yield row<string | number>(
          run.name,
          run.id,
          key,
          step[at],
          x[at] - originOf(axis, run),
          value[at],
        );
      }
    }
    for (const { run, key, value } of system ? [] : summarised(runs, chart.keys)) {
      yield row<string | number>(run.name, run.id, key, "", "", value);
    }
  }
  saveCsv(chart.title, rows());
}
