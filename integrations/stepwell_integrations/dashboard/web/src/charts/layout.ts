// Which section each chart stands in, and in what order.

import { groupBy } from "../data/values";
import { constantKeys, leadingKeys } from "../state/project";
import type { Chart } from "./ChartCard";

export interface Section {
  name: string;
  charts: Chart[];
  /** Whether it starts closed. */
  folded?: boolean;
}

const NO_PREFIX = "Metrics";
const FIRST_SECTIONS = [/^Metrics$/, /^train/i, /^(val|eval)/i, /^test/i];
const ONE_SCREEN = 6; // charts

export const chartOf = (key: string): Chart => ({ title: key, keys: [key] });

/** By the first part of their titles. `order` has the sections that come first. */
export function byPrefix(charts: Chart[], order = FIRST_SECTIONS): Section[] {
  const rank = (name: string) =>
    order.findIndex((first) => first.test(name)) + 1 || order.length + 1;
  return [...groupBy(charts, ({ title }) => /^(.+?)\//.exec(title)?.[1] ?? NO_PREFIX)]
    .map(([name, charts]) => ({ name, charts, rank: rank(name) }))
    .sort((a, b) => a.rank - b.rank);
}

/** Those that runs are judged by come first. Of more than fit on a screen, constants are folded. */
export function arranged(keys: string[]): Section[] {
  const ranks = leadingKeys.value;
  const first = keys
    .filter((key) => ranks.has(key))
    .sort((a, b) => (ranks.get(a) ?? 0) - (ranks.get(b) ?? 0))
    .slice(0, ONE_SCREEN);
  if (keys.length <= ONE_SCREEN) return byPrefix([...new Set([...first, ...keys])].map(chartOf));
  const rest = groupBy(keys.filter((key) => !first.includes(key)).map(chartOf), ({ title }) =>
    constantKeys.value.has(title),
  );
  return [
    { name: "Overview", charts: first.map(chartOf) },
    ...byPrefix(rest.get(false) ?? []),
    { name: "Constant", charts: rest.get(true) ?? [], folded: first.length > 0 || rest.has(false) },
  ];
}
