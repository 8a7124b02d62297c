// Turns curves into the lines and marks of one chart.

import type { Curve } from "../data/model";
import { groupBy, seconds } from "../data/values";
import { formatCount } from "../parts/format";
import { distinctName } from "../parts/RunName";
import { colourAt } from "../state/colours";
import type { Range } from "../state/curves";
import { alertsByRun, type Run } from "../state/project";
import type { Group } from "../state/selection";
import { hasPlace, type Scale } from "./scale";
import { smoothed } from "./smoothing";
import { type Band, spreadOf } from "./spread";
import { type Axis, originOf } from "./view";

export interface Series {
  run: Run;
  key: string;
  curve: Curve;
  /** The curve at the places of its group. Its x is as shown. */
  aligned?: Curve | null;
}

export interface Single {
  run: Run;
  key: string;
  value: number;
}

export interface Mark {
  kind: "fault" | "resume" | "fork" | "alert";
  x: number;
  text: string;
}

export interface Stroke {
  colour: string;
  dash: number[];
}

export interface Line extends Stroke {
  label: string;
  runs: Run[];
  x: Float64Array;
  y: Float64Array;
  /** The values under a smoothed line. */
  raw?: Float64Array;
  band?: [low: Float64Array, high: Float64Array];
  marks: Mark[];
  /** Whether it is one value, drawn across the chart. */
  level?: boolean;
  /** What a reader must know of a point, beside its x and its value. */
  note?(at: number): string;
}

export const DASHES = [[], [5, 3], [1, 3], [9, 3, 1, 3], [12, 4]];

/** With one run, colour tells the metrics apart; with several, it is taken, and dashes do. */
export function strokeOfKey(index: number, oneRun: boolean, colour: string): Stroke {
  return oneRun
    ? { colour: colourAt(index), dash: [] }
    : { colour, dash: DASHES[index % DASHES.length] };
}

export function shownX({ run, curve }: Series, axis: Axis): Float64Array {
  const origin = originOf(axis, run);
  return origin ? curve.x.map((x) => x - origin) : curve.x;
}

export interface Styling {
  keys: string[];
  oneRun: boolean;
  system: boolean;
  axis: Axis;
  scale: Scale;
  smoothing: number;
  groups: ((runs: Run[]) => Group[]) | null;
  band: Band;
}

/** `summaries` become level lines, for the runs that have no curve of their key. */
export function linesOf(series: Series[], summaries: Single[], styling: Styling): Line[] {
  const { keys, oneRun, groups, scale } = styling;
  const places = new Map(keys.map((key, at) => [key, at]));
  const styled = (name: string, colour: string, key: string) => ({
    label: keys.length < 2 ? name : oneRun ? key : `${name} · ${key}`,
    ...strokeOfKey(places.get(key) ?? 0, oneRun && keys.length > 1, colour),
  });
  const byKey = groupBy(series, (each) => each.key);
  const curves = [...byKey].flatMap(([key, ofKey]): Line[] => {
    if (!groups) {
      return ofKey.map((each) => ({
        ...styled(distinctName(each.run), each.run.colour, key),
        ...lineOfRun(each, styling),
      }));
    }
    const byRun = new Map(ofKey.map((each) => [each.run, each]));
    return groups([...byRun.keys()]).map(({ label, colour, runs }) => ({
      ...styled(label, colour, key),
      ...lineOfGroup(
        runs.flatMap((run) => byRun.get(run) ?? []),
        styling,
      ),
    }));
  });
  const levels = summaries
    .filter(({ run, key }) => !byKey.get(key)?.some((each) => each.run === run))
    .map(({ run, key, value }) => ({
      ...styled(distinctName(run), groups?.([run])[0].colour ?? run.colour, key),
      ...{ runs: [run], marks: [], dash: [2, 4], level: true, note: () => "summary" },
      x: Float64Array.from(scale.range),
      y: Float64Array.of(value, value),
    }));
  return [...curves, ...levels];
}

function lineOfRun(series: Series, { axis, smoothing, system }: Styling) {
  const { run, curve } = series;
  const x = shownX(series, axis);
  const values = smoothing
    ? { y: smoothed(curve, smoothing, !system), raw: curve.value }
    : { y: curve.value };
  const note = (at: number) =>
    system || axis.x === "step" ? "" : `step ${formatCount(curve.step[at])}`;
  return { runs: [run], x, ...values, note, marks: marksOf(series, x, axis, system) };
}

function lineOfGroup(series: Series[], { axis, smoothing, system, band }: Styling) {
  const members = series.flatMap(({ curve, aligned }) => {
    if (!aligned) return [];
    const y = smoothing
      ? smoothed({ ...aligned, step: curve.step }, smoothing, !system)
      : aligned.value;
    return [{ x: aligned.x, place: aligned.place, y }];
  });
  const { counts, interpolated, ...spread } = spreadOf(members, band);
  const note = (at: number) =>
    [
      counts[at] < series.length && `${counts[at]} of ${series.length} runs`,
      interpolated[at] && `${interpolated[at]} interpolated`,
      smoothing && "smoothed",
    ]
      .filter(Boolean)
      .join(", ");
  const marks = series.flatMap((each) => marksOf(each, shownX(each, axis), axis, system));
  return { runs: series.map(({ run }) => run), ...spread, note, marks };
}

function marksOf({ run, curve }: Series, x: Float64Array, axis: Axis, system: boolean): Mark[] {
  const marks: Mark[] = [];
  const add = (kind: Mark["kind"], x: number, text: string) =>
    marks.push({ kind, x, text: `${distinctName(run)}: ${text}` });
  const addAt = (kind: Mark["kind"], at: number, text: string, word = "at") =>
    add(kind, x[at], system ? text : `${text} ${word} step ${formatCount(curve.step[at])}`);
  curve.value.forEach((value, at) => {
    const starts = !Number.isFinite(value) && (!at || Number.isFinite(curve.value[at - 1]));
    if (starts) addAt("fault", at, String(value));
  });
  for (const place of curve.branches) addAt("fork", curve.place.indexOf(place), "forked", "after");
  for (const place of curve.resumes) {
    if (!curve.branches.includes(place - 1)) addAt("resume", curve.place.indexOf(place), "resumed");
  }
  for (const { title, step, timestamp } of alertsByRun.value.get(run.id) ?? []) {
    if (axis.x === "time") add("alert", seconds(timestamp) - originOf(axis, run), title);
    else if (step !== null) {
      const before = curve.step.findLastIndex((each) => each <= step);
      add("alert", axis.x === "step" ? step : x[before], title);
    }
  }
  return marks;
}

export function extentOf(columns: Float64Array[], log: boolean): Range {
  let [low, high] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const column of columns) {
    for (const value of column) {
      if (!hasPlace(value, log)) continue;
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  return [low, high];
}

/** Of the values in a range of x. With `trim`, less a twentieth at each end and lines that blow up. */
export function heightOf(lines: Line[], [left, right]: Range, log: boolean, trim: boolean): Range {
  const slack = (right - left) * 1e-9;
  const sound = trim ? lines.filter(({ y, raw }) => Number.isFinite((raw ?? y).at(-1))) : [];
  const columns = (sound.length ? sound : lines).flatMap(({ x, y, raw, band }) => {
    const inView = (at: number) => x[at] >= left - slack && x[at] <= right + slack;
    // A line that only passes through is held by the points at either side.
    const passes = (at: number) => x[at] < left && x[at + 1] > right;
    const kept = (_: number, at: number) => inView(at) || passes(at) || passes(at - 1);
    return (trim ? [y] : [raw ?? y, ...(band ?? [])]).map((column) => column.filter(kept));
  });
  if (!trim) return extentOf(columns, log);
  const all = Float64Array.from(columns.flatMap((column) => [...column]));
  const sorted = all.filter((value) => hasPlace(value, log)).sort();
  const cut = Math.floor(sorted.length / 20);
  return extentOf([sorted.subarray(cut, sorted.length - cut)], log);
}
