// The shown runs side by side: where their configs, results and launches differ.

import "./Compare.css";
import type { Json } from "../data/model";
import { Empty, Problem, RunLink } from "../parts/blocks";
import { Search, Select, Switch, searched, useFirst } from "../parts/controls";
import { exactText, plural, shortText } from "../parts/format";
import { Clipped } from "../parts/Grid";
import { useResults } from "../parts/hooks";
import { change, setting } from "../state/address";
import { byName, keysOf, type Run } from "../state/project";
import { hasKey, resultOf } from "../state/results";
import { shownRuns } from "../state/selection";
import { launchOf, useAttempts } from "./runs/launch";

type Values = Map<string, Json | undefined>;

export function Compare() {
  const shown = shownRuns.value;
  const baseline =
    shown.find((run) => run.id === setting("baseline")) ??
    shown.findLast((run) => run.settings.size) ??
    shown.at(-1);
  const others = shown.filter((run) => run !== baseline).reverse();
  others.sort((a, b) => Number(!a.settings.size) - Number(!b.settings.size));
  const [runs, more] = useFirst(baseline ? [baseline, ...others] : [], 24);
  useResults(runs, null);
  const attempts = useAttempts(runs);
  if (!baseline || !others.length) {
    return (
      <Empty title="Show two runs or more" icon="layers">
        Tick them in the run list, and this page lists the settings, results and packages in which
        they differ.
      </Empty>
    );
  }
  const launches = runs.map((run) => launchOf(attempts.value?.get(run.id)?.at(-1)));
  return (
    <>
      <div class="toolbar">
        <Search name="keys" label="Search keys" />
        <Select
          label="Baseline"
          value={baseline.id}
          options={shown.map((run) => [run.id, run.name])}
          onChange={(id) => change({ baseline: id })}
        />
        <Switch name="same" label="Include identical" />
        {more && (
          <>
            <span class="spacer" />
            <span class="muted">Comparing {plural(runs.length, "run")}</span>
            {more}
          </>
        )}
      </div>
      <Problem message={attempts.error} />
      <div class="card filling pinned">
        <div class="scroller">
          <table class="grid diff" aria-label="Differences">
            <thead>
              <tr>
                <th />
                {runs.map((run) => (
                  <th key={run.id} scope="col">
                    <RunLink run={run} />
                  </th>
                ))}
              </tr>
            </thead>
            <Section title="Config" columns={runs.map((run) => run.settings)} marked />
            <Section title="Last values" columns={runs.map(resultsOf)} format={shortText} />
            <Section title="Launch" columns={launches.map((each) => each.facts)} marked />
            <Section title="Packages" columns={launches.map((each) => each.packages)} marked />
          </table>
        </div>
      </div>
    </>
  );
}

function resultsOf(run: Run): Values {
  const keys = keysOf("number").filter((key) => hasKey(run, key));
  return new Map(keys.map((key) => [key, resultOf(run, key)]));
}

/** Tells `1` from `"1"`, and NaN from a missing value. */
const identity = (value: Json | undefined) =>
  typeof value === "number" ? String(value) : JSON.stringify(value);

interface SectionProps {
  title: string;
  columns: Values[];
  /** Whether to mark the cells that differ from the baseline. */
  marked?: boolean;
  format?(value: Json | undefined): string;
}

function Section({ title, columns, marked, format = exactText }: SectionProps) {
  const names = [...new Set(columns.flatMap((column) => [...column.keys()]))].sort(byName);
  const differs = (key: string, column: Values) =>
    identity(column.get(key)) !== identity(columns[0].get(key));
  const found = searched(names, setting("keys"));
  // A run that has none at all, such as one that only prepares data, would make every key differ.
  const filled = columns.filter((column) => column.size);
  const compared = filled.length > 1 ? filled : columns;
  const varied = found.filter((key) => compared.some((column) => differs(key, column)));
  const [keys, more] = useFirst(setting("same") ? found : varied, 100);
  if (!found.length) return null;

  function text(key: string, column: Values): string {
    const value = column.get(key);
    const looksAlike = (other: Values) =>
      typeof other.get(key) !== "string" && exactText(other.get(key)) === value;
    return value === "" || columns.some(looksAlike) ? JSON.stringify(value) : format(value);
  }

  return (
    <tbody aria-label={title}>
      <tr class="section">
        <th scope="rowgroup">{title}</th>
        <td colSpan={columns.length}>
          {varied.length ? `${varied.length} of ${found.length} differ` : "Identical"}
        </td>
      </tr>
      {keys.map((key) => (
        <tr key={key}>
          <th scope="row">{key}</th>
          {columns.map((column, at) => (
            <td key={at} class={marked && differs(key, column) ? "changed" : undefined}>
              <Clipped text={text(key, column)} />
            </td>
          ))}
        </tr>
      ))}
      {more && (
        <tr>
          <td>{more}</td>
        </tr>
      )}
    </tbody>
  );
}
