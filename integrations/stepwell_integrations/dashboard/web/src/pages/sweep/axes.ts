// The sweep's axes, and the ranges that were dragged out on them.

import type { Json } from "../../data/model";
import { change, listSettings } from "../../state/address";
import type { Run } from "../../state/project";
import type { Field } from "../runs/fields";
import { inOrder, type Scale, scaleOf } from "./scale";

export interface Axis extends Field, Scale {
  /** Of each run, in the order given. */
  places: number[];
}

export interface Drawing {
  runs: Run[];
  colours: string[];
  /** Whether each run is within every range. */
  kept: boolean[];
}

export function axisOf(field: Field, runs: Run[]): Axis {
  const values = runs.map(field.value);
  const scale = scaleOf(values, field.kind === "config");
  return { ...field, ...scale, places: values.map(scale.place) };
}

type Value = Json | undefined;

/** The address holds a range's first and last value, so that it stays put when runs come or go. */
function endsOn(axis: Axis): Value[] | null {
  const [, ...ends] = listSettings("range").find(([id]) => id === axis.id) ?? [];
  return ends.length === 2 ? ends.map((end) => (Array.isArray(end) ? end[0] : undefined)) : null;
}

/** A setting with a range keeps its axis, even when the filter leaves it one value. */
export const rangedSettings = () =>
  listSettings("range").flatMap(([id]) => /^config:(.*)/s.exec(String(id))?.[1] ?? []);

/** Tells whether a run is within the axis's range. Null if it has none. */
export function rangeTest(axis: Axis): ((run: Run) => boolean) | null {
  const ends = endsOn(axis);
  return ends && ((run) => isBetween(axis.value(run), ends));
}

const isBetween = (value: Value, [low, high]: Value[]) =>
  inOrder(low, value) <= 0 && inOrder(value, high) <= 0;

/** Where to draw the range: over the runs that it holds. */
export function rangeOn(axis: Axis, runs: Run[]): [low: number, high: number] | null {
  const holds = rangeTest(axis);
  const inside = holds ? axis.places.filter((_, at) => holds(runs[at])) : [];
  if (!inside.length) return null;
  return [inside.reduce((a, b) => Math.min(a, b)), inside.reduce((a, b) => Math.max(a, b))];
}

/** Narrows to the runs between two places. If there are none, the axis is free again. */
export function setRange(axis: Axis, runs: Run[], from: number, to: number): void {
  const inside = [...runs.keys()]
    .filter((at) => axis.places[at] >= Math.min(from, to) && axis.places[at] <= Math.max(from, to))
    .sort((a, b) => axis.places[a] - axis.places[b]);
  const end = (at: number): Json => (axis.places[at] < 0 ? null : [axis.value(runs[at]) ?? null]);
  const ranges = listSettings("range").filter(([id]) => id !== axis.id);
  if (inside.length) ranges.push([axis.id, end(inside[0]), end(inside[inside.length - 1])]);
  change({ range: ranges.map((each) => JSON.stringify(each)) });
}

export const shortened = (label: string, length: number) =>
  label.length > length ? `…${label.slice(1 - length)}` : label;
