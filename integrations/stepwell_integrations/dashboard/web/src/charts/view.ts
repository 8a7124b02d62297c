// The settings that all charts share. They live in the address.

import type { Question } from "../data/model";
import { asOptions, type Option } from "../parts/controls";
import { change, setting, settings, toggle } from "../state/address";
import type { Range } from "../state/curves";
import { keysOf, type Run } from "../state/project";
import type { Unit } from "./scale";

export interface Axis {
  id: string;
  label: string;
  x: Question["x"];
  unit: Unit;
}

export const STEPS: Axis = { id: "step", label: "Step", x: "step", unit: "number" };
const TIMES: Axis[] = [
  { id: "elapsed", label: "Time since start", x: "time", unit: "duration" },
  { id: "clock", label: "Time of day", x: "time", unit: "date" },
];
const METRIC = "metric:";

/** System metrics have no steps. */
const builtIn = (system: boolean) => (system ? TIMES : [STEPS, ...TIMES]);

export function axisOptions(system: boolean): Option[] {
  const metrics = system ? [] : asOptions(keysOf("number"));
  return [
    ...builtIn(system).map(({ id, label }): Option => [id, label]),
    ...metrics.map(([key, label]): Option => [METRIC + key, label]),
  ];
}

export function axisOf(system: boolean): Axis {
  const id = setting("x");
  if (!system && id.startsWith(METRIC)) {
    const key = id.slice(METRIC.length);
    return { id, label: key, x: [key], unit: "number" };
  }
  return builtIn(system).find((axis) => axis.id === id) ?? builtIn(system)[0];
}

/** What a run's stored x is ahead of the x that is shown. */
export const originOf = (axis: Axis, run: Run) => (axis.unit === "duration" ? run.started : 0);

/** A zoom belongs to one axis, and holds for every chart on it. */
export function zoomOf(axis: Axis): Range | null {
  const [low, high, ...id] = setting("zoom").split("~");
  const range: Range = [Number(low), Number(high)];
  return id.join("~") === axis.id && range[0] < range[1] && range.every(Number.isFinite)
    ? range
    : null;
}

export function setZoom(axis: Axis, range: Range | null): void {
  if (!range) {
    change({ zoom: null });
    return;
  }
  // Short in the address, and still finer than a pixel.
  const size = Math.max(Math.abs(range[0]), Math.abs(range[1])) / (range[1] - range[0]);
  if (!(size < 1e11)) return;
  const digits = Math.ceil(Math.log10(size)) + 5;
  change({ zoom: [...range.map((end) => Number(end.toPrecision(digits))), axis.id].join("~") });
}

export const smoothing = () => Math.min(Math.max(Number(setting("smooth")) || 0, 0), 0.99);
export const isLogX = (axis: Axis) => !!setting("logx") && axis.unit !== "date";

/** `flip` lists the charts that differ from the rest. */
export const isLogY = (chart: string) => !!setting("logy") !== settings("flip").includes(chart);
export const flipLogY = (chart: string) => toggle("flip", chart);
