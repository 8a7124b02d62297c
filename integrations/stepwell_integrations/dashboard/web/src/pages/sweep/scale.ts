// Places the values of a setting or a metric along an axis, from 0 to 1.

import type { Json } from "../../data/model";
import { asNumber } from "../../data/values";
import { exactText, formatNumber } from "../../parts/format";
import { byName } from "../../state/project";

type Value = Json | undefined;

export interface Scale {
  place(value: Value): number;
  ticks: [place: number, label: string][];
  log: boolean;
  /** The distance between evenly spaced values, or 0 on a true scale. */
  step: number;
}

/** Just before the axis, for NaN and for runs without a value. */
export const NOWHERE = -0.08;
const FEW = 8;
const LOG_FROM_RATIO = 50;

const isAbsent = (value: Value) => value === undefined || !Number.isFinite(asNumber(value) ?? 0);

/** A setting with few values gets even steps, as a grid search chose them. */
export function scaleOf(values: Value[], isSetting: boolean): Scale {
  const present = [...new Set(values.filter((value) => !isAbsent(value)))];
  const numbers = present.filter((value) => typeof value === "number");
  const isRange = numbers.length === present.length && numbers.length > (isSetting ? FEW : 1);
  const { place, ticks, ...rest } = isRange ? range(numbers) : steps(present, isSetting);
  const absent = new Set(values.filter(isAbsent).map((v) => (v === undefined ? "none" : "NaN")));
  if (absent.size) ticks.push([NOWHERE, [...absent].join(", ")]);
  return { place: (value) => (isAbsent(value) ? NOWHERE : place(value)), ticks, ...rest };
}

/** Compares as an axis orders: what is absent, then numbers, then text. */
export function inOrder(a: Value, b: Value): number {
  const rank = (value: Value) => (isAbsent(value) ? 0 : typeof value === "number" ? 1 : 2);
  if (rank(a) !== rank(b) || !rank(a)) return rank(a) - rank(b);
  return rank(a) === 1 ? Number(a) - Number(b) : byName(exactText(a), exactText(b));
}

function steps(values: Value[], isSetting: boolean): Scale {
  const ordered = values.toSorted(inOrder);
  const labels = [...new Set(ordered.map(exactText))];
  const places = new Map(labels.map((label, at) => [label, (at + 0.5) / labels.length]));
  const ticks = [...places]
    .filter((_, at) => at % Math.ceil(labels.length / (1.5 * FEW)) === 0)
    .map(([label, place]): [number, string] => [place, isSetting ? label : formatNumber(+label)]);
  const place = (value: Value) => places.get(exactText(value)) ?? Number.NaN;
  return { place, ticks, log: false, step: 1 / labels.length };
}

function range(numbers: number[]): Scale {
  const sorted = Float64Array.from(numbers).sort();
  const [low, high] = [sorted[0], sorted[sorted.length - 1]];
  const isCrowded = sorted[(sorted.length - 1) >> 1] < high / 5; // in the lowest fifth
  const log = low > 0 && high / low >= LOG_FROM_RATIO && isCrowded;
  const warp = log ? Math.log10 : (value: number) => value / 2; // halves cannot overflow
  const place = (value: Value) => (warp(Number(value)) - warp(low)) / (warp(high) - warp(low));
  const [first, last] = [warp(low), warp(high)];
  const marks = log
    ? multiples(first, last, Math.ceil((last - first) / FEW)).map((power) => 10 ** power)
    : multiples(low, high, roundStep((last - first) / 3));
  const digits = Math.min(2 + Math.ceil(Math.log10(Math.max(-low, high) / (high - low) + 1)), 15);
  const label = (mark: number) => formatNumber(mark, Math.max(digits, 4));
  return { place, log, step: 0, ticks: marks.map((mark) => [place(mark), label(mark)]) };
}

function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

function multiples(low: number, high: number, step: number): number[] {
  const first = Math.ceil(low / step);
  const length = Math.min(Math.floor(high / step) - first + 1, 2 * FEW);
  return Array.from({ length }, (_, at) => (first + at) * step);
}
