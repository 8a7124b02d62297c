// The shown runs side by side: where their configs, results and launches differ.

import "./Compare.css";
import type { Json } from "../data/model";
import { Empty, Problem, RunLink } from "../parts/blocks";
import { Search, Select, Switch, searched, useFirst } from "../parts/controls";
import { exactText, plural } from "../parts/format";
import { Clipped } from "../parts/Grid";
import { useResults } from "../parts/hooks";
import { digitsToTell, numberText } from "../parts/numbers";
import { runOption } from "../parts/RunName";
import { change, setting } from "../state/address";
import { byName, keysOf, type Run } from "../state/project";
import { byInterest, exactResultOf, hasKey } from "../state/results";
import { shownRuns } from "../state/selection";
import { comparable } from "../state/settings";
import { Code } from "./compare/Code";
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
        <Search name="differences" label="Search keys" />
        <Select
          label="Baseline"
          value={baseline.id}
          options={shown.map(runOption)}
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
      <div class="card pinned differences" style={{ "--runs": runs.length }}>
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
            <Section title="Last values" columns={runs.map(resultsOf)} order={byInterest} rounded />
            <Section title="Launch" columns={launches.map((each) => each.facts)} marked />
            <Section title="Packages" columns={launches.map((each) => each.packages)} marked />
          </table>
        </div>
      </div>
      <Code baseline={baseline} others={runs.slice(1)} />
    </>
  );
}

function resultsOf(run: Run): Values {
  const keys = keysOf("number").filter((key) => hasKey(run, key));
  return new Map(keys.map((key) => [key, exactResultOf(run, key)]));
}

const LEAST_DIGITS = 7;

interface SectionProps {
  title: string;
  columns: Values[];
  /** Whether to mark the cells that differ from the baseline. */
  marked?: boolean;
  /** Whether numbers get only the digits that it takes to read them and tell them apart. */
  rounded?: boolean;
  /** Rearranges the keys, which come sorted by name. */
  order?(keys: string[]): string[];
}

function Section({ title, columns, marked, rounded, order = (keys) => keys }: SectionProps) {
  const names = [...new Set(columns.flatMap((column) => [...column.keys()]))].sort(byName);
  const differs = (key: string, column: Values) =>
    comparable(column.get(key)) !== comparable(columns[0].get(key));
  const found = order(searched(names, setting("differences")));
  // A run that has none at all, such as one that only prepares data, would make every key differ.
  const filled = columns.filter((column) => column.size);
  const compared = filled.length > 1 ? filled : columns;
  const varied = found.filter((key) => compared.some((column) => differs(key, column)));
  const [keys, more] = useFirst(setting("same") ? found : varied, 100);
  if (!found.length) return null;

  function text(key: string, column: Values): string {
    const value = column.get(key);
    if (rounded)
      return numberText(
        value,
        digitsToTell(
          columns.map((each) => each.get(key)),
          LEAST_DIGITS,
        ),
      );
    const looksAlike = (other: Values) =>
      typeof other.get(key) !== "string" && exactText(other.get(key)) === value;
    return value === "" || columns.some(looksAlike) ? JSON.stringify(value) : exactText(value);
  }

  return (
    <tbody aria-label={title}>
      <tr class="section">
        <th scope="rowgroup">{title}</th>
        <td colSpan={columns.length}>
          {varied.length || found.length < names.length
            ? `${varied.length} of ${found.length} ${found.length < names.length ? "that match the search " : ""}differ`
            : "Identical"}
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
