// Turns curves into the lines and marks of one chart.

import type { Curve } from "../data/model";
import { groupBy, seconds } from "../data/values";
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
}

export interface Mark {
  kind: "fault" | "resume" | "alert";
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
}

const DASHES = [[], [5, 3], [1, 3], [9, 3, 1, 3], [12, 4]];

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

export function linesOf(series: Series[], styling: Styling): Line[] {
  const { keys, axis, smoothing, groups } = styling;
  return [...groupBy(series, (each) => each.key)].flatMap(([key, ofKey]) => {
    const styled = (name: string, colour: string) => ({
      label: keys.length < 2 ? name : styling.oneRun ? key : `${name} · ${key}`,
      ...strokeOfKey(keys.indexOf(key), styling.oneRun && keys.length > 1, colour),
    });
    const lines = ofKey.map((each) => {
      const { run, curve } = each;
      const x = shownX(each, axis);
      const values = smoothing
        ? { y: smoothed(curve, smoothing, !styling.system), raw: curve.value }
        : { y: groups ? curve.mean : curve.value };
      const marks = marksOf(each, x, axis);
      return {
        ...styled(run.name, run.colour),
        runs: [run],
        x,
        ...values,
        marks,
        place: curve.place,
      };
    });
    if (!groups) return lines;
    const byRun = new Map(lines.map((line) => [line.runs[0], line]));
    return groups([...byRun.keys()]).map(({ label, colour, runs }): Line => {
      const members = runs.flatMap((run) => byRun.get(run) ?? []);
      const marks = members.flatMap((member) => member.marks);
      const spread = spreadOf(members, styling.scale, styling.band);
      return { ...styled(label, colour), runs, marks, ...spread };
    });
  });
}

function marksOf({ run, curve }: Series, x: Float64Array, axis: Axis): Mark[] {
  const marks: Mark[] = [];
  const add = (kind: Mark["kind"], x: number, text: string) =>
    marks.push({ kind, x, text: `${run.name}: ${text}` });
  curve.value.forEach((value, at) => {
    const starts = !Number.isFinite(value) && (!at || Number.isFinite(curve.value[at - 1]));
    if (starts) add("fault", x[at], String(value));
  });
  for (const place of curve.resumes) add("resume", x[curve.place.indexOf(place)], "resumed");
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

/** Of the values in a range of x. With `trim`, less the twentieth at each end. */
export function heightOf(lines: Line[], [left, right]: Range, log: boolean, trim: boolean): Range {
  const slack = (right - left) * 1e-9;
  const columns = lines.flatMap(({ x, y, raw, band }) => {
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
