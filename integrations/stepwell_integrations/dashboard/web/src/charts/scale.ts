// Places values along an axis. uPlot's own scales lose their ticks past 1e17, which a diverging
// loss reaches, so it is given shares from 0 to 1.

import { formatDuration, formatNumber, formatTime } from "../parts/format";
import type { Range } from "../state/curves";

export type Unit = "number" | "duration" | "date";
export type Tick = [value: number, label: string];

export interface Scale {
  range: Range;
  log: boolean;
  /** NaN for a value that has no place. */
  share(value: number): number;
  value(share: number): number;
  /** About as many as asked for, at round values. */
  ticks(count: number): Tick[];
}

export const hasPlace = (value: number, log: boolean) =>
  Number.isFinite(value) && (!log || value > 0);

/** `margin` is the share of the range to add at each end. */
export function scaleOf(range: Range, log: boolean, unit: Unit, margin = 0): Scale {
  // Halved, so that the difference of two doubles cannot overflow.
  const forth = log ? Math.log10 : (value: number) => value / 2;
  const back = log ? (place: number) => 10 ** place : (place: number) => place * 2;
  let [low, high] = range[0] <= range[1] ? range.map(forth) : [0, log ? 1 : 0.5];
  const flat = !(high - low > Math.abs(high) * 1e-13);
  const spare = flat ? (log || unit === "date" ? 0.5 : Math.abs(high) / 10 || 0.5) : 0;
  [low, high] = [low - spare - margin * (high - low), high + spare + margin * (high - low)];
  const shown: Range = [back(low), Math.min(back(high), Number.MAX_VALUE)];
  return {
    range: shown,
    log,
    share: (value) => (hasPlace(value, log) ? (forth(value) - low) / (high - low) : Number.NaN),
    value: (share) => back(low + share * (high - low)),
    ticks: (most) =>
      (log && high - low > 1.1 ? logTicks : evenTicks)(shown, Math.max(most, 2), unit),
  };
}

const CLOCK_STEPS = [1, 2, 5, 10, 15, 30]
  .flatMap((count) => [count, 60 * count])
  .concat([1, 2, 3, 6, 12, 24].map((hours) => 3600 * hours))
  .sort((a, b) => a - b);
const DAY = 86400;

function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

function evenTicks([low, high]: Range, most: number, unit: Unit): Tick[] {
  const least = 0.75 * (high / most - low / most);
  const step =
    unit === "number" || least < 1
      ? roundStep(least)
      : (CLOCK_STEPS.find((each) => each >= least) ?? DAY * roundStep(least / DAY));
  const zone = unit === "date" ? new Date(low * 1000).getTimezoneOffset() * 60 : 0;
  const first = Math.ceil((low - zone) / step - 1e-9);
  const values = Array.from({ length: 2 * most }, (_, at) => (first + at) * step + zone);
  return values
    .filter((value) => value <= high + step * 1e-9)
    .map((value) => [value, tickLabel(value, step, unit)]);
}

function logTicks([low, high]: Range, most: number, unit: Unit): Tick[] {
  const [first, last] = [Math.floor(Math.log10(low || 1e-323)), Math.ceil(Math.log10(high))];
  const decades = Math.log10(high) - Math.log10(low || 1e-323);
  const factors = decades * 3 <= most + 1 ? [1, 2, 5] : decades * 2 <= most + 1 ? [1, 3] : [1];
  const stride = Math.ceil(decades / most);
  return Array.from({ length: last - first + 1 }, (_, at) => first + at)
    .filter((power) => power % stride === 0)
    .flatMap((power) => factors.map((factor) => Number(`${factor}e${power}`)))
    .filter((value) => value >= low * 0.999999 && value <= high * 1.000001)
    .map((value) => [value, tickLabel(value, value, unit)]);
}

const compact = new Map<number, Intl.NumberFormat>();

function tickLabel(value: number, step: number, unit: Unit): string {
  const size = Math.abs(value);
  if (unit === "date") return dateLabel(value, step);
  if (size < step / 2) return "0";
  const digits = Math.min(Math.floor(Math.log10(size)) - Math.floor(Math.log10(step)) + 2, 16);
  if (unit === "duration") {
    // A duration is written with two units, which close ticks would share.
    const finest = size >= DAY ? 3600 : size >= 3600 ? 60 : size >= 60 ? 1 : size / 100;
    return step >= finest ? formatDuration(value) : `${formatNumber(value, digits)}s`;
  }
  if (size < 1e4 || size >= 1e12 || digits > 5) return formatNumber(value, digits);
  const options = { notation: "compact", maximumSignificantDigits: digits } as const;
  const format = compact.get(digits) ?? new Intl.NumberFormat("en-US", options);
  compact.set(digits, format);
  return format.format(value).replace("K", "k");
}

function dateLabel(seconds: number, step: number): string {
  const date = new Date(seconds * 1000);
  if (step >= DAY || (step >= 60 && !date.getHours() && !date.getMinutes())) {
    return date.toLocaleDateString(undefined, { month: "short", day: "numeric" });
  }
  const clock = date.toTimeString().slice(0, 8);
  if (step >= 1) return step < 60 ? clock : clock.slice(0, 5);
  return `${clock.slice(3)}.${String(date.getMilliseconds()).padStart(3, "0")}`;
}

export function formatIn(unit: Unit, value: number): string {
  if (unit === "number") return formatNumber(value, 5);
  return unit === "date" ? formatTime(value, true) : formatDuration(value);
}
