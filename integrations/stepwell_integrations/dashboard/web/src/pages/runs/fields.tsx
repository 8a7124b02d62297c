// A run's settings and results as columns, for the leaderboard and the sweep.

import { useMemo } from "preact/hooks";
import type { Json } from "../../data/model";
import { groupBy } from "../../data/values";
import { Choice, chosenOf, type Option, Search } from "../../parts/controls";
import { exactText, formatCount, formatNumber, plural } from "../../parts/format";
import { Clipped, type Column } from "../../parts/Grid";
import { useLoaded, useSettled } from "../../parts/hooks";
import { digitsToTell, numberText } from "../../parts/numbers";
import { durationOf, goals, keySetOf, keysOf, progress, type Run, runs } from "../../state/project";
import {
  byInterest,
  declaredKinds,
  exactResultOf,
  standingOf,
  type Which,
  wantLastResults,
  wantResults,
} from "../../state/results";
import { differingSettings, filteredRuns } from "../../state/selection";
import { readSetting } from "../../state/settings";

export type Field = Column<Run>;

export interface MetricField extends Field {
  which: Which;
  /** As `top` ranks it, so NaN for a run that diverged. */
  value(run: Run): number | undefined;
}

function valueOptions(): Option[] {
  const usual: Option[] = [
    ["last", "Last"],
    ["best", "Best"],
    ["min", "Lowest"],
    ["max", "Highest"],
  ];
  return declaredKinds.value.size ? [["declared", "As declared"], ...usual] : usual;
}

export const ValueChoice = () => <Choice name="value" label="Value" options={valueOptions()} />;

export function settingField(key: string): Field {
  const value = (run: Run) => readSetting(run.settings.get(key));
  const cell = (run: Run) => <Setting value={run.settings.get(key)} />;
  return { id: `config:${key}`, label: key, kind: "config", value, cell };
}

const LONGEST_NUMBER = 12;

/** Exact, except for the long fractions that a random search draws. */
function Setting({ value }: { value: Json | undefined }) {
  const text = exactText(value);
  const isLong = typeof value === "number" && value % 1 !== 0 && text.length > LONGEST_NUMBER;
  return isLong ? <span title={text}>≈{formatNumber(value)}</span> : <Clipped text={text} />;
}

/** Where nothing tells what is best, the last value stands in, and the column says so. */
export function metricField(key: string): MetricField {
  const [chosen, goal] = [chosenOf("value", valueOptions()), goals.value.get(key)];
  const which = (chosen === "best" ? (goal ?? "last") : chosen) as Which;
  const kind = which === "declared" ? (declaredKinds.value.get(key) ?? "last") : which;
  const value = (run: Run) => standingOf(run, key, which);
  return { id: `metric:${key}`, label: key, kind, which, value, descendingFirst: goal === "max" };
}

/** Fetches the values that these fields show. */
export function useValues(among: Run[], fields: MetricField[]): void {
  const keys = fields.map((field) => field.label);
  const want = fields.some(({ which }) => /min|max/.test(which)) ? wantResults : wantLastResults;
  useLoaded(() => want(among, keys), [among, JSON.stringify(keys), want, progress.value]);
}

const MANY_RUNS = 1000;

/** The filtered runs. If they are many, it waits for a pause in typing. */
export const useListed = () =>
  useSettled(filteredRuns.value, runs.value.length < MANY_RUNS ? 0 : 200);

const [LEADERS, MOST_DIGITS] = [10, 8];

/** The best of a metric's values, if it has a goal, and enough digits to tell the leaders apart. */
export function leadersOf(key: string, values: (number | undefined)[]) {
  const sound = Float64Array.from(values.filter(Number.isFinite) as number[]).sort();
  const goal = goals.value.get(key);
  const leaders = [...(goal === "max" ? sound.reverse() : sound).subarray(0, LEADERS)];
  const digits = Math.min(digitsToTell(leaders), MOST_DIGITS);
  return { best: goal && sound.length > 1 ? leaders[0] : undefined, digits };
}

/** Marks the best value, and strikes out one that does not count. */
export function withMarks(field: MetricField, among: Run[]): MetricField {
  const { best, digits } = leadersOf(field.label, among.map(field.value));
  const cell = (run: Run) => {
    const [standing, value] = [field.value(run), exactResultOf(run, field.label, field.which)];
    if (value === undefined) return exactText(value);
    const isOut = Number.isNaN(standing);
    const mark = isOut
      ? "not-finite"
      : best !== undefined && standing === best
        ? "best"
        : undefined;
    const text = numberText(value, digits);
    return (
      <span class={mark} title={isOut ? `${value}. Not ranked, as it diverged` : String(value)}>
        {isOut && typeof value === "number" ? <s>{text}</s> : text}
      </span>
    );
  };
  return { ...field, cell };
}

export const useVaried = (among: Run[]) => useMemo(() => differingSettings(among), [among]);

const CANDIDATES = 12;

/** The metrics to show until others are chosen: those that judge a run, if many runs have them. */
export function useMainMetrics(among: Run[]): string[] {
  return useMemo(() => {
    const candidates = byInterest(keysOf("number")).slice(0, CANDIDATES);
    const alike = [...groupBy(among, keySetOf)];
    const countOf = (key: string) =>
      alike.reduce((sum, [keys, members]) => {
        const having = keys.includes(key) ? members : members.filter((run) => run.chosen.has(key));
        return sum + having.length;
      }, 0);
    const counts = candidates.map(countOf);
    const common = Math.max(...counts) / 4;
    const rare = candidates.filter((_, at) => counts[at] && counts[at] <= common);
    return [...candidates.filter((_, at) => counts[at] > common), ...rare];
  }, [among, progress.value]);
}

/** Seconds, without those between a resumed run's attempts. */
export function runningTimeOf(run: Run): number | undefined {
  const whole = durationOf(run);
  return whole && Math.max(whole - (run.idle ?? 0), 0);
}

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
