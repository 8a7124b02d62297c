// Many keys of one run as a heat map: a row for each, those that first went wrong at the top.

import { useCallback, useMemo } from "preact/hooks";
import type { Anomaly, Curve } from "../data/model";
import { Problem } from "../parts/blocks";
import { formatCount, formatNumber, plural } from "../parts/format";
import { useLoaded } from "../parts/hooks";
import { distinctName } from "../parts/RunName";
import type { Range } from "../state/curves";
import { progress, type Run, source } from "../state/project";
import { ChartCard, type ChartProps } from "./ChartCard";
import { nearestIn, paintRows, type Row, rowOf, rowScale, SCALE } from "./heat";
import { extentOf } from "./lines";
import { saveEveryPoint, seriesOf } from "./loading";
import { oneOf, RunChoice } from "./OneRun";
import { Plot, type Spot } from "./Plot";
import type { Sheet } from "./painting";
import { DIGITS } from "./readout";
import type { Legend } from "./saving";
import { scaleOf } from "./scale";
import { STEPS, zoomOf } from "./view";

const POINTS_PER_CHART = 400_000;

export function KeyMapCard({ chart, runs, actions }: ChartProps) {
  const { title, keys } = chart;
  const choice = oneOf(runs, keys, false);
  const { run } = choice;
  const onCsv = () =>
    saveEveryPoint(title, { runs: run ? [run] : [], keys, axis: STEPS, system: false });
  const body = (legend: Legend) => {
    if (!run) return <p class="blank">No shown run has these metrics.</p>;
    const label = `${distinctName(run)}. ${SCALE}`;
    Object.assign(legend, {
      axis: STEPS.label,
      entries: [{ label, colour: run.colour, dash: [] }],
    });
    return (
      <>
        {runs.length > 1 && <RunChoice {...choice} />}
        <KeyMap key={run.id} run={run} keys={keys} />
      </>
    );
  };
  return <ChartCard {...{ chart, actions, onCsv, body }} />;
}

async function rowsOf(run: Run, keys: string[], zoom: Range | null): Promise<Row[]> {
  const points =
    2 ** Math.floor(Math.log2(Math.min(Math.max(POINTS_PER_CHART / keys.length, 32), 1024)));
  const [series, anomalies] = await Promise.all([
    seriesOf({
      runs: [run],
      keys,
      axis: STEPS,
      system: false,
      groups: null,
      points,
      zoom,
      logX: false,
    }),
    source.peek().anomalies(run.id, keys),
  ]);
  const curves = new Map<string, Curve>(series.map(({ key, curve }) => [key, curve]));
  const found = new Map<string, Anomaly>(anomalies.map((anomaly) => [anomaly[0], anomaly]));
  return [...new Set([...found.keys(), ...curves.keys()])].flatMap((key) => {
    const curve = curves.get(key);
    return curve ? [rowOf(key, curve, found.get(key))] : [];
  });
}

function KeyMap({ run, keys }: { run: Run; keys: string[] }) {
  const zoom = zoomOf(STEPS);
  const facts = progress.value.get(run.id);
  const growth = Math.floor(50 * Math.log(facts?.rows ?? 1)); // it is read again for each 2% more
  const { value: rows, error } = useLoaded(
    () => rowsOf(run, keys, zoom),
    [String(keys), String(zoom), growth, facts?.attempts, run.status],
  );
  const picture = useMemo(() => {
    const all = rows ?? [];
    const steps = all.map(({ curve }) => curve.x);
    const x = scaleOf(zoom ?? extentOf(steps, false), false, "number");
    return { x, y: rowScale(all), paint: (sheet: Sheet) => paintRows(sheet, all) };
  }, [rows]);
  const overlay = useCallback(
    (sheet: Sheet, spot: Spot | null) => spot && readout(sheet, rows ?? [], spot),
    [rows],
  );
  if (!rows) return error ? <Problem message={error} /> : <div class="loading" />;
  const odd = rows.filter((row) => row.anomaly);
  const summary = odd.length
    ? `${formatCount(odd.length)} of ${plural(rows.length, "key")} left their baselines. First: ${odd[0].key}, ${told(odd[0])}`
    : `None of ${plural(rows.length, "key")} left its baseline`;
  return (
    <>
      <p class="caption">{summary}</p>
      <Plot {...{ picture, overlay }} axis={STEPS} label={summary} />
      <p class="caption">{SCALE}</p>
      {error && <p class="aside stale">Not up to date: {error}</p>}
    </>
  );
}

const told = ({ anomaly }: Row) => anomaly && `${anomaly[2]} at step ${formatCount(anomaly[1])}`;

function readout(sheet: Sheet, rows: Row[], spot: Spot) {
  const found = nearestIn(sheet, rows, spot);
  if (!found) return null;
  const { row, at } = found;
  return (
    <>
      <header>
        Step <b>{formatCount(row.curve.step[at])}</b>
      </header>
      <p class="nearest">
        <span>{row.key}</span> <b>{formatNumber(row.curve.value[at], DIGITS)}</b>
      </p>
      {row.anomaly && <p class="mark">{told(row)}</p>}
    </>
  );
}
