// Which runs are shown. The address holds a rule and its exceptions, so it stays short, and a run
// that arrives joins the charts without pushing another out.

import { computed, effect, signal } from "@preact/signals";
import { groupBy } from "../data/values";
import { exactText } from "../parts/format";
import { change, setting, settings, toggle } from "./address";
import { colourer } from "./colours";
import { matches, metricsIn, parseFilter } from "./filter";
import { byName, loaded, project, type Run, runs } from "./project";
import { wantResults } from "./results";

const SHOWN_AT_FIRST = 50;

/** Runs that a pointer is on, which every chart brings forward. */
export const highlighted = signal<string[]>([]);

const terms = computed(() => parseFilter(setting("filter")));
effect(() => void wantResults(runs.value, metricsIn(terms.value)));

export const filteredRuns = computed(() => runs.value.filter((run) => matches(run, terms.value)));

/** Settled when the project loads or the filter changes, and not by later runs. */
const firstRule = computed(() => {
  if (!loaded.value || metricsIn(terms.value).length) return "all";
  const listed = filteredRuns.peek();
  return listed.length > SHOWN_AT_FIRST ? listed[SHOWN_AT_FIRST - 1].created : "all";
});
/** "all", "none", or the time from which runs are shown. */
const rule = computed(() => setting("runs") || firstRule.value);
const exceptions = computed(() => new Set(settings("except")));

export function isShown(run: Run): boolean {
  const byRule = rule.value === "all" || (rule.value !== "none" && run.created >= rule.value);
  return byRule !== exceptions.value.has(run.id);
}

export const shownRuns = computed(() => filteredRuns.value.filter(isShown));

export function toggleRun(run: Run): void {
  change({ runs: rule.value });
  toggle("except", run.id);
}

export function showAll(): void {
  change({ runs: "all", except: null });
}

export function showOnly(chosen: Run[]): void {
  change({ runs: "none", except: chosen.map((run) => run.id) });
}

export function setShown(chosen: Run[], shown: boolean): void {
  const next = new Set(exceptions.value);
  for (const run of chosen) if (isShown(run) !== shown && !next.delete(run.id)) next.add(run.id);
  change({ runs: rule.value, except: [...next] });
}

/** The config keys whose values are not the same in all of these runs. */
export function differingSettings(among: Run[]): string[] {
  return settingNames(among).filter((key) => {
    const first = JSON.stringify(among[0].settings.get(key));
    return among.some((run) => JSON.stringify(run.settings.get(key)) !== first);
  });
}

export function settingNames(among: Run[]): string[] {
  const names = new Set<string>();
  for (const run of among) for (const key of run.settings.keys()) names.add(key);
  return [...names].sort(byName);
}

export interface Group {
  label: string;
  colour: string;
  runs: Run[];
}

/** By "group", or by "config:" and a key. Null if runs are not grouped. */
export const grouping = computed(() => {
  const by = setting("group");
  if (!by || !project.value) return null;
  const [key, colourOf] = [by.replace(/^config:/, ""), colourer()];
  const labelOf = (run: Run) =>
    by === "group" ? (run.group ?? "No group") : `${key} = ${exactText(run.settings.get(key))}`;
  const order = ({ runs: [run] }: Group) => {
    const value = by === "group" ? run.group : run.settings.get(key);
    return typeof value === "number" ? value : value == null ? Number.MAX_VALUE : 0;
  };
  return (members: Run[]): Group[] => {
    for (const run of runs.peek().toReversed()) colourOf(labelOf(run));
    return [...groupBy(members, labelOf)]
      .map(([label, runs]) => ({ label, colour: colourOf(label), runs }))
      .sort((a, b) => order(a) - order(b) || byName(a.label, b.label));
  };
});
