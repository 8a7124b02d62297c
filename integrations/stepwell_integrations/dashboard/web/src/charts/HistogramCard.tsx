// One run's histograms over its steps, as a heat map.

import { useCallback, useMemo, useRef } from "preact/hooks";
import type { Histogram } from "../data/model";
import { Problem } from "../parts/blocks";
import { formatNumber, plural } from "../parts/format";
import { useLoaded } from "../parts/hooks";
import { distinctName } from "../parts/RunName";
import { markOf, progress, type Run, source } from "../state/project";
import { ChartCard, type ChartProps } from "./ChartCard";
import { extentOf } from "./lines";
import { oneOf, RunChoice } from "./OneRun";
import { Plot, type Spot } from "./Plot";
import { leftOf, type Sheet, topOf } from "./painting";
import { type Legend, saveCsv } from "./saving";
import { scaleOf } from "./scale";
import { STEPS, zoomOf } from "./view";

const COLUMNS = 160;

export function HistogramCard({ chart, runs, actions }: ChartProps) {
  const [key] = chart.keys;
  async function onCsv() {
    const { run } = oneOf(runs, [key], false);
    const all = run ? await source.peek().histograms(run.id, key, null, null) : [];
    const rows = all.flatMap(({ step, edges, counts }) =>
      counts.map((count, at) => [run?.name ?? "", step, edges[at], edges[at + 1], count]),
    );
    saveCsv(key, [["run", "step", "from", "to", "count"], ...rows]);
  }
  const body = (legend: Legend) => <Body name={key} runs={runs} legend={legend} />;
  return <ChartCard {...{ chart, actions, onCsv, body }} />;
}

function Body({ name, runs, legend }: { name: string; runs: Run[]; legend: Legend }) {
  const { having, run } = oneOf(runs, [name], false);
  if (!run) return <p class="blank">No shown run has this histogram.</p>;
  Object.assign(legend, {
    axis: STEPS.label,
    entries: [{ label: distinctName(run), colour: run.colour, dash: [] }],
  });
  return (
    <>
      {runs.length > 1 && <RunChoice {...{ having, run }} />}
      <HeatMap key={run.id} run={run} name={name} />
    </>
  );
}

function HeatMap({ run, name }: { run: Run; name: string }) {
  const zoom = zoomOf(STEPS);
  const held = useRef({ asked: "", found: [] as Histogram[] });
  const { value, error } = useLoaded(async () => {
    const asked = `${zoom}:${progress.peek().get(run.id)?.attempts}`;
    const { found } = held.current;
    const kept = held.current.asked === asked && found.length < 2 * COLUMNS ? found : [];
    const [low, high] = zoom ?? [-Number.MAX_SAFE_INTEGER, Number.MAX_SAFE_INTEGER];
    const from = kept.length ? kept[kept.length - 1].step + 1 : Math.floor(low);
    const added = await source.peek().histograms(run.id, name, [from, Math.ceil(high)], COLUMNS);
    held.current = { asked, found: [...kept, ...added.sort((a, b) => a.step - b.step)] };
    return held.current.found;
  }, [markOf(run), name, String(zoom)]);

  const { columns, picture } = useMemo(() => {
    const columns = columnsOf(value ?? []);
    const edges = columns.map((column) => Float64Array.from(column.edges));
    const whole = extentOf(
      [Float64Array.from(columns.flatMap(({ from, to }) => [from, to]))],
      false,
    );
    const x = scaleOf(zoom ?? whole, false, "number");
    const y = scaleOf(extentOf(edges, false), false, "number", 0.02);
    return {
      columns,
      picture: { x, y, paint: (sheet: Sheet) => paint(sheet, columns, run.colour) },
    };
  }, [value]);
  const overlay = useCallback(
    (sheet: Sheet, spot: Spot | null) => spot && readout(sheet, columns, spot),
    [columns],
  );
  if (!value) return <Problem message={error} />;
  return (
    <Plot {...{ picture, overlay }} axis={STEPS} label={plural(columns.length, "histogram")} />
  );
}

type Column = Histogram & { from: number; to: number };

/** Each reaches halfway to its neighbours. */
function columnsOf(histograms: Histogram[]): Column[] {
  return histograms.map((each, at) => {
    const [before, after] = [at - 1, at + 1].map((other) => histograms[other]?.step ?? each.step);
    const alone = before === after ? 0.5 : 0;
    return { ...each, from: (before + each.step) / 2 - alone, to: (each.step + after) / 2 + alone };
  });
}

/** The fuller a bin for its width, the stronger its colour. */
function paint(sheet: Sheet, columns: Column[], colour: string): void {
  const { pen, width } = sheet;
  const whole = (pixels: number) => Math.round(pixels * devicePixelRatio) / devicePixelRatio;
  pen.fillStyle = colour;
  for (const { from, to, edges, counts } of columns) {
    const [left, right] = [from, to].map((x) =>
      whole(Math.min(Math.max(leftOf(sheet, x), 0), width)),
    );
    const densities = counts.map((count, at) => count / (edges[at + 1] - edges[at]) || 0);
    const most = Math.max(...densities.filter(Number.isFinite));
    densities.forEach((density, at) => {
      if (!(density > 0)) return;
      const [bottom, top] = [edges[at], edges[at + 1]].map((edge) => whole(topOf(sheet, edge)));
      pen.globalAlpha = 0.08 + 0.92 * Math.min(density / most, 1) ** 0.7;
      pen.fillRect(left, top, right - left, Math.max(bottom - top, 0.5));
    });
  }
}

function readout(sheet: Sheet, columns: Column[], spot: Spot) {
  const [x, y] = [sheet.x.value(spot.x), sheet.y.value(spot.y ?? Number.NaN)];
  const column = columns.find(({ to }) => x <= to) ?? columns.at(-1);
  if (!column?.counts.length) return null;
  const { step, edges, counts } = column;
  const bin = counts.findIndex((_, at) => y >= edges[at] && y <= edges[at + 1]);
  const most = Math.max(...counts) || 1;
  const span = (from: number, to: number) =>
    [from, to].map((at) => formatNumber(edges[at])).join(" to ");
  return (
    <>
      <header>
        Step <b>{formatNumber(step)}</b>
      </header>
      <svg
        class="shape"
        viewBox={`0 -1 ${counts.length} 1`}
        preserveAspectRatio="none"
        aria-hidden="true"
      >
        <path
          d={`M0 0${counts.map((count) => `V${-count / most}h1`).join("")}V0z`}
          opacity={0.45}
        />
        {bin >= 0 && <path d={`M${bin} 0V${-counts[bin] / most}h1V0z`} />}
      </svg>
      <p>
        <span>{span(0, counts.length)}</span> <b>{formatNumber(counts.reduce((a, b) => a + b))}</b>
      </p>
      {bin >= 0 && (
        <p class="nearest">
          <span>{span(bin, bin + 1)}</span> <b>{formatNumber(counts[bin])}</b>
        </p>
      )}
    </>
  );
}
