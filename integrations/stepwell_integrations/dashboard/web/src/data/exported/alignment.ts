// As alignment.py does, which explains it. Both pass the cases in tests/cases.json.

import { countUpTo } from "../values";
import { means, outline } from "./thinning";

type Window = [low: number, high: number];

export interface Member {
  x: Float64Array;
  values: Float64Array;
}

const distinct = (numbers: Iterable<number>) => Float64Array.from(new Set(numbers)).sort();

function countBelow(ascending: Float64Array, limit: number): number {
  const count = countUpTo(ascending, limit);
  return ascending[count - 1] === limit ? count - 1 : count;
}

export function memberOf(x: Float64Array, values: Float64Array): Member {
  if (x.every((each, at) => Number.isFinite(each) && !(x[at - 1] >= each))) return { x, values };
  const last = new Map<number, number>();
  for (const [at, each] of x.entries()) if (Number.isFinite(each)) last.set(each, values[at]);
  const sorted = distinct(last.keys());
  return { x: sorted, values: sorted.map((each) => last.get(each) as number) };
}

function within({ x, values }: Member, [low, high]: Window): Member {
  const part = [Math.max(countBelow(x, low) - 1, 0), countUpTo(x, high) + 1];
  return { x: x.subarray(...part), values: values.subarray(...part) };
}

export function gridOf(members: Member[], budget: number, zoom: Window | null, log: boolean) {
  const whole = grid(members, budget, null, log);
  if (!zoom) return whole;
  const parts = members.map((each) => within(each, zoom));
  return distinct([...whole, ...grid(parts, budget, zoom, log)]);
}

function grid(members: Member[], budget: number, window: Window | null, log: boolean) {
  if (members.every(({ x }) => x.length <= budget)) {
    const every = distinct(members.flatMap(({ x }) => [...x]));
    if (every.length <= budget) return every;
  }
  const edges = edgesOf(members, Math.floor(budget / 4), window, log);
  const best = new Map<number, [rank: number, x: number]>(); // four for each cell
  let last = Number.NEGATIVE_INFINITY;
  for (const member of members) {
    for (const place of candidates(member, edges, 4 * budget)) {
      const [x, value] = [member.x[place], member.values[place]];
      const ranks = Number.isFinite(value) ? [x, value, -value, 1] : [x, Infinity, Infinity, 0];
      const cell = countUpTo(edges, x);
      for (const [kind, rank] of ranks.entries()) {
        const held = best.get(4 * cell + kind);
        if (!held || rank < held[0] || (rank === held[0] && x < held[1])) {
          best.set(4 * cell + kind, [rank, x]);
        }
      }
      last = Math.max(last, x);
    }
  }
  return distinct([last, ...[...best.values()].map(([, x]) => x)]);
}

function edgesOf(members: Member[], cells: number, window: Window | null, log: boolean) {
  const placed = members.map(({ x }) => (log ? x.subarray(countUpTo(x, 0)) : x));
  const ends = distinct(placed.flatMap((x) => (x.length ? [x[0], x[x.length - 1]] : [])));
  const low = Math.max(ends[0] ?? 1, window?.[0] ?? -Infinity);
  const high = Math.min(ends.at(-1) ?? 1, window?.[1] ?? Infinity);
  return Float64Array.from({ length: low < high ? cells : 1 }, (_, at) =>
    log ? low * (high / low) ** (at / cells) : low + (high - low) * (at / cells),
  );
}

function candidates({ x, values }: Member, edges: Float64Array, budget: number): number[] {
  const firsts = [...edges].map((edge) => Math.min(countBelow(x, edge), x.length - 1));
  return [...outline(values, 0, values.length, budget), ...firsts];
}

export function sampled({ x: own, values }: Member, grid: Float64Array) {
  const x = grid.filter((each) => each >= own[0] && each <= own[own.length - 1]);
  const before = x.map((each) => countUpTo(own, each) - 1);
  const share = before.map((at, index) =>
    own[at] === x[index] ? 0 : (x[index] - own[at]) / (own[at + 1] - own[at]),
  );
  const value = before.map((at, index) =>
    share[index] ? values[at] + (values[at + 1] - values[at]) * share[index] : values[at],
  );
  const mean = means(values, before, 0).map((each, at) => (Number.isNaN(each) ? value[at] : each));
  return { x, value, place: before.map((at, index) => at + share[index]), mean };
}
