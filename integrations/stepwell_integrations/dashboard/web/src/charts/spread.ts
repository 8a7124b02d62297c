// The mean and spread of runs that need not have logged at the same places.

import type { Scale } from "./scale";

export interface Member {
  x: Float64Array;
  y: Float64Array;
  /** In the whole curve. A point stands for the values since the point before. */
  place: Float64Array;
}

export type Band = "std" | "range";

const CELLS = 300;

export function spreadOf(members: Member[], scale: Scale, band: Band) {
  const x = gridOf(members, scale);
  const rows = members.map((member) => sampled(member, x));
  const [y, low, high] = [x.slice(), x.slice(), x.slice()];
  for (const at of x.keys()) {
    const values = rows.map((row) => row[at]).filter(Number.isFinite);
    const mean = values.reduce((sum, value) => sum + value, 0) / values.length;
    const squares = values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
    const std = Math.sqrt(squares / Math.max(values.length - 1, 1));
    y[at] = mean;
    low[at] = band === "std" ? mean - std : Math.min(...values);
    high[at] = band === "std" ? mean + std : Math.max(...values);
  }
  return { x, y, band: [low, high] as [Float64Array, Float64Array] };
}

/** Every x that was logged, or if those in view are many, one of them for each cell of the axis. */
function gridOf(members: Member[], scale: Scale): Float64Array {
  const all = new Set<number>();
  for (const { x } of members) for (const each of x) if (Number.isFinite(each)) all.add(each);
  const sorted = Float64Array.from(all).sort();
  const cells = sorted.map((x) => Math.floor((scale.share(x) || 0) * CELLS));
  const inView = cells.filter((cell) => cell >= 0 && cell <= CELLS).length;
  if (inView <= CELLS && sorted.length <= 4 * CELLS) return sorted;
  const near = (at: number) => !(cells[at + 1] < 0) && !(cells[at - 1] > CELLS);
  return sorted.filter(
    (_, at) => near(at) && (inView <= CELLS || at === 0 || cells[at] !== cells[at + 1]),
  );
}

/** The mean of a run's values since the last x of the grid, or else a value between its points. */
function sampled({ x, y, place }: Member, grid: Float64Array): Float64Array {
  const order = [...x.keys()].filter((at) => Number.isFinite(x[at])).sort((a, b) => x[a] - x[b]);
  let next = 0;
  while (x[order[next]] < grid[0]) next++;
  return grid.map((end) => {
    let [sum, count] = [0, 0];
    for (; x[order[next]] <= end; next++) {
      const at = order[next];
      const weight = at ? place[at] - place[at - 1] : 1;
      sum += weight * y[at];
      count += weight;
    }
    if (count) return sum / count;
    const [before, after] = [order[next - 1], order[next]];
    return y[before] + ((y[after] - y[before]) * (end - x[before])) / (x[after] - x[before]);
  });
}
