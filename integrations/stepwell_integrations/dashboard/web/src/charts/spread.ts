// The mean and spread of runs that were read at the same places. Where all of them logged, it is
// `Project.spread`. Both pass the cases in tests/cases.json.

import { countUpTo } from "../data/values";

export interface Member {
  x: Float64Array;
  y: Float64Array;
  /** A fraction where the run is interpolated. */
  place: Float64Array;
}

export type Band = "std" | "range";

/** One value that is not finite spoils the mean, so that a diverged run cannot drop out of it. */
export function meanOf(values: number[]): number {
  const sum = values.reduce((total, value) => total + value, 0);
  return values.every(Number.isFinite) ? sum / values.length : Number.NaN;
}

export function spreadOf(members: Member[], band: Band) {
  const x = Float64Array.from(new Set(members.flatMap((member) => [...member.x]))).sort();
  const column = () => new Float64Array(x.length);
  const [y, low, high, interpolated] = [column(), column(), column(), column()];
  const atEach = Array.from(x, (): number[] => []);
  for (const member of members) {
    const first = countUpTo(x, member.x[0]) - 1;
    member.y.forEach((value, at) => {
      atEach[first + at].push(value);
      if (!Number.isInteger(member.place[at])) interpolated[first + at]++;
    });
  }
  for (const [at, values] of atEach.entries()) {
    const mean = meanOf(values);
    const squares = values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
    const std = Math.sqrt(squares / Math.max(values.length - 1, 1));
    const isRange = band === "range" && !Number.isNaN(mean);
    y[at] = mean;
    low[at] = isRange ? values.reduce((a, b) => Math.min(a, b)) : mean - std;
    high[at] = isRange ? values.reduce((a, b) => Math.max(a, b)) : mean + std;
  }
  const counts = atEach.map((values) => values.length);
  return { x, y, band: [low, high] as [Float64Array, Float64Array], counts, interpolated };
}
