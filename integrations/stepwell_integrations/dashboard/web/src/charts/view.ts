// The settings that all charts share. They live in the address.

import type { Question } from "../data/model";
import type { Option } from "../parts/controls";
import { searched } from "../parts/search";
import { change, setting, settings, toggle } from "../state/address";
import type { Range } from "../state/curves";
import { keysOf, type Run, stepMetrics } from "../state/project";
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
const MOST_AXES = 200;
const COUNTER = /(epoch|step|iter(ation)?|token|sample|frame|episode|flop|time)s?(_seen)?$/i;

/** System metrics have no steps. */
const builtIn = (system: boolean) => (system ? TIMES : [STEPS, ...TIMES]);

/** Each page has its own. */
export const axisSetting = (system: boolean) => (system ? "systemx" : "x");

export function axisOptions(system: boolean): Option[] {
  const declared: Option[] = !system && stepMetrics.value.size ? [["", "As declared"]] : [];
  return [
    ...declared,
    ...builtIn(system).map(({ id, label }): Option => [id, label]),
    ...(system ? [] : axisKeys()).map((key): Option => [METRIC + key, key]),
  ];
}

/** Of very many: the chosen one, those that count something, and those that the search finds. */
function axisKeys(): string[] {
  const all = keysOf("number");
  if (all.length <= MOST_AXES) return all;
  const { x } = axisOf(false);
  const likely = [
    ...(Array.isArray(x) ? x : []),
    ...stepMetrics.value.values(),
    ...all.filter((key) => COUNTER.test(key)).slice(0, MOST_AXES / 2),
    ...searched(all, setting("metrics")).slice(0, MOST_AXES),
  ];
  return [...new Set(likely)].slice(0, MOST_AXES);
}

/** Unless one is chosen, a chart has the `step_metric` that all its keys share. */
export function axisOf(system: boolean, keys: string[] = []): Axis {
  const id = setting(axisSetting(system));
  const declared = new Set(keys.map((key) => stepMetrics.value.get(key)));
  const shared = !id && declared.size === 1 ? [...declared][0] : undefined;
  const key = id.startsWith(METRIC) ? id.slice(METRIC.length) : shared;
  if (!system && key) return { id: METRIC + key, label: key, x: [key], unit: "number" };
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
