// A run's settings and results as columns, for the leaderboard and the sweep.

import { useMemo } from "preact/hooks";
import type { Json } from "../../data/model";
import { Choice, chosenOf, type Option, Search } from "../../parts/controls";
import { exactText, formatCount, formatNumber, plural } from "../../parts/format";
import { Clipped, type Column } from "../../parts/Grid";
import { useResults } from "../../parts/hooks";
import { goals, keysOf, type Run, runs } from "../../state/project";
import { byInterest, hasKey, resultOf, type Which } from "../../state/results";
import { differingSettings, filteredRuns } from "../../state/selection";

export type Field = Column<Run>;

const VALUES: Option[] = [
  ["last", "Last"],
  ["best", "Best"],
  ["min", "Lowest"],
  ["max", "Highest"],
];

export function settingField(key: string): Field {
  const value = (run: Run) => run.settings.get(key);
  const cell = (run: Run) => <Setting value={value(run)} />;
  return { id: `config:${key}`, label: key, kind: "config", value, cell };
}

const LONGEST_NUMBER = 12;

/** Exact, except for the long fractions that a random search draws. */
function Setting({ value }: { value: Json | undefined }) {
  const text = exactText(value);
  const isLong = typeof value === "number" && value % 1 !== 0 && text.length > LONGEST_NUMBER;
  return isLong ? <span title={text}>≈{formatNumber(value)}</span> : <Clipped text={text} />;
}

/** Where the name does not tell what is best, the last value stands in, and the column says so. */
export function metricField(key: string) {
  const [chosen, goal] = [chosenOf("value", VALUES), goals.value.get(key)];
  const which = (chosen === "best" ? (goal ?? "last") : chosen) as Which;
  const value = (run: Run) => resultOf(run, key, which);
  return { id: `metric:${key}`, label: key, kind: which, value, descendingFirst: goal !== "min" };
}

/** A run without a config, such as one that only prepares data, does not make every key differ. */
export function useVaried(among: Run[]): string[] {
  return useMemo(() => differingSettings(among.filter((run) => run.settings.size)), [among]);
}

const CANDIDATES = 12;

/** The metrics to show until others are chosen: those that judge a run, if many runs have them. */
export function useMainMetrics(among: Run[]): string[] {
  const candidates = byInterest(keysOf("number")).slice(0, CANDIDATES);
  useResults(among, candidates);
  const counts = candidates.map((key) => among.filter((run) => hasKey(run, key)).length);
  const common = Math.max(...counts) / 4;
  const rare = candidates.filter((_, at) => counts[at] && counts[at] <= common);
  return [...candidates.filter((_, at) => counts[at] > common), ...rare];
}

export const ValueChoice = () => <Choice name="value" label="Value" options={VALUES} />;

export function RunFilter() {
  const [found, all] = [filteredRuns.value.length, runs.value.length];
  return (
    <>
      <Search name="filter" label="Filter runs" hint="Filter: name, lr>0.01" icon="filter" />
      <span class="muted" role="status">
        {found < all && `${formatCount(found)} of `}
        {plural(all, "run")}
      </span>
    </>
  );
}
