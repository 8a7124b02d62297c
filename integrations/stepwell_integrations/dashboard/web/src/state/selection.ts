// Which runs are shown. The address holds a rule and its exceptions, so it stays short, and a run
// that arrives joins the charts without pushing another out.

import { computed, effect, signal } from "@preact/signals";
import { groupBy } from "../data/values";
import { exactText } from "../parts/format";
import { change, page, setting, settings, toggle } from "./address";
import { colourer } from "./colours";
import { matches, parseFilter } from "./filter";
import { byName, kindOf, loaded, project, type Run, runs } from "./project";
import { resultOf, wantLastResults } from "./results";
import { byWeight, comparable, differing, keysIn, readSetting, settingOf } from "./settings";

const SHOWN_AT_FIRST = 50;

/** Runs that a pointer is on, which every chart brings forward. */
export const highlighted = signal<string[]>([]);

export const terms = computed(() => parseFilter(setting("filter")));
const filteredMetrics = computed(() =>
  terms.value.flatMap(({ field }) => (field && kindOf(field) === "number" ? [field] : [])),
);
effect(() => void wantLastResults(runs.value, filteredMetrics.value));

/** The tag that keeps a run out of sight, unless the filter asks for it. */
export const HIDDEN = "hidden";
export const isHidden = (run: Run) => run.tags.includes(HIDDEN);
export const unhiddenRuns = computed(() =>
  runs.value.some(isHidden) ? runs.value.filter((run) => !isHidden(run)) : runs.value,
);

export const filteredRuns = computed(() => {
  const wanted = terms.value;
  const isAsked = wanted.some(
    ({ field, operand }) => (field ?? "tag") === "tag" && operand === HIDDEN,
  );
  const among = (isAsked ? runs : unhiddenRuns).value;
  if (!wanted.length) return among;
  return among.filter((run) => matches(run, wanted, (key) => resultOf(run, key)));
});

/** Settled when the project loads or the filter changes, and not by later runs. */
const firstRule = computed(() => {
  if (!loaded.value || filteredMetrics.value.length) return "all";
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

/** Runs are often found and ticked one filter at a time, so those stay in a comparison. */
export const comparableRuns = computed(() => {
  if (!exceptions.value.size || !terms.value.length) return filteredRuns.value;
  const found = new Set(filteredRuns.value);
  return runs.value.filter(
    (run) => found.has(run) || (exceptions.value.has(run.id) && isShown(run) && !isHidden(run)),
  );
});

export const listedRuns = computed(
  () => (page.value === "compare" ? comparableRuns : filteredRuns).value,
);
export const shownRuns = computed(() => listedRuns.value.filter(isShown));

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

const settingsOf = (among: Run[]) => among.map((run) => run.settings).filter((own) => own.size);

export const settingNames = computed(() => keysIn(settingsOf(runs.value)).sort(byName));
const varied = computed(() => byWeight(differing(settingsOf(runs.value), settingNames.value)));

/**
 * The config keys that are not the same in all of these runs, those that matter most first.
 * A run without a config, such as one that only prepares data, does not make every key differ.
 */
export const differingSettings = (among: Run[]) => differing(settingsOf(among), varied.value);

export interface Group {
  label: string;
  colour: string;
  runs: Run[];
}

/** By "group", or by "config:" and a key. Null if runs are not grouped. */
export const grouping = computed(() => {
  const by = setting("group");
  if (!by || !project.value) return null;
  const key = by.replace(/^config:/, "");
  const coloursOf = colourer(JSON.stringify([project.value, by]));
  const sharedBy = (run: Run) => (by === "group" ? run.group : settingOf(run.settings, key));
  const labels = new Map<string, string>(); // equal settings share the first one's spelling
  const labelOf = (run: Run) => {
    if (by === "group") return run.group ?? "No group";
    const same = comparable(sharedBy(run));
    if (!labels.has(same)) labels.set(same, `${key} = ${exactText(sharedBy(run))}`);
    return labels.get(same) ?? "";
  };
  const order = ({ runs: [run] }: Group) => {
    const value = readSetting(sharedBy(run));
    return typeof value === "number" ? value : value == null ? Number.MAX_VALUE : 0;
  };
  return (members: Run[]): Group[] => {
    const colourOf = coloursOf(runs.peek().toReversed().map(labelOf));
    return [...groupBy(members, labelOf)]
      .map(([label, runs]) => ({ label, colour: colourOf(label), runs }))
      .sort((a, b) => order(a) - order(b) || byName(a.label, b.label));
  };
});

/** The choices for Group by. */
export const groupings = computed((): [by: string, label: string][] => {
  const keys = varied.value.map((key) => `config:${key}`);
  const named = runs.value.some((run) => run.group) ? ["group"] : [];
  const choices = new Set(["", ...named, ...keys, setting("group")]);
  return [...choices].map((by) => [by, by.replace(/^config:/, "") || "Nothing"]);
});
