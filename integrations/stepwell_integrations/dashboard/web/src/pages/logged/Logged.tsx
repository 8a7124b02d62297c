// What the media, tables and reports pages share: a section for each key, with a step slider and
// a card for each run.

import "./Logged.css";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { Json, Kind, Logged } from "../../data/model";
import { countUpTo, fieldsOf, listOf } from "../../data/values";
import { Card, Empty, Problem, RunLink } from "../../parts/blocks";
import { Search, searched, useFirst } from "../../parts/controls";
import { formatCount, plural } from "../../parts/format";
import { useLoaded, useResults, useSettled } from "../../parts/hooks";
import { isRich, Value } from "../../parts/Value";
import { change, setting } from "../../state/address";
import { keysOf, type Run, source } from "../../state/project";
import { hasKey, isKnown } from "../../state/results";
import { showAll, shownRuns } from "../../state/selection";
import { loggedBy, markOf } from "./values";

interface Props {
  kind: Kind;
  /** As in the address and the labels: "tables". */
  name: string;
  example: string;
  /** How many runs to show at first. */
  pageSize: number;
  tools?: ComponentChildren;
  rowSearch?: string;
}

export function LoggedPage(props: Props) {
  const { kind, name } = props;
  const [all, runs] = [keysOf(kind), shownRuns.value];
  const found = searched(all, setting(name));
  useResults(runs, all);
  const present = found.filter((key) => runs.some((run) => hasKey(run, key)));
  const [keys, more] = useFirst(present, 4);
  if (!all.length) return <Empty title={`No ${name} yet`} icon="image" code={props.example} />;
  return (
    <>
      <div class="toolbar">
        <Search name={name} label={`Search ${name}`} />
        {props.tools}
      </div>
      {keys.map((key) => (
        <Section {...props} key={key} id={key} runs={runs.filter((run) => hasKey(run, key))} />
      ))}
      {more}
      {!found.length && <Empty title="No key matches this search" icon="search" />}
      {found.length > 0 && !keys.length && runs.every(isKnown) && <NoneShown name={name} />}
    </>
  );
}

export function NoneShown({ name }: { name: string }) {
  const showEveryRun = () => {
    change({ filter: null });
    showAll();
  };
  return (
    <Empty title={`The shown runs have no ${name}`} icon="filter">
      <button type="button" class="inline" onClick={showEveryRun}>
        Show all runs
      </button>
    </Empty>
  );
}

function Section({ id: key, runs, ...props }: Props & { id: string; runs: Run[] }) {
  const [shown, more] = useFirst(runs, props.pageSize);
  const ofRun = async (run: Run) => [run.id, await loggedBy(run, key, null)] as const;
  const { value: byRun, error } = useLoaded(
    async () => new Map(await Promise.all(shown.map(ofRun))),
    [shown.map((run) => markOf(run, key)).join()],
  );
  const steps = useMemo(() => {
    const every = [...(byRun?.values() ?? [])].flatMap((each) => each.map(({ step }) => step));
    return [...new Set(every)].sort((a, b) => a - b);
  }, [byRun]);
  // Without a step in the address, the slider stays at the end and follows new values.
  const name = `step:${key}`;
  const wanted = setting(name) ? Number(setting(name)) : Number.POSITIVE_INFINITY;
  const place = Math.max(countUpTo(steps, wanted) - 1, 0);
  return (
    <section class={`logged ${props.kind}`} aria-label={key}>
      <header>
        <h2>{key}</h2>
        <span class="muted">{plural(runs.length, "run")}</span>
        {steps.length > 1 && (
          <label>
            <input
              type="range"
              aria-label={`Step of ${key}`}
              aria-valuetext={String(steps[place])}
              max={steps.length - 1}
              value={place}
              onInput={({ currentTarget: { valueAsNumber: at } }) =>
                change({ [name]: at < steps.length - 1 ? String(steps[at]) : null })
              }
            />
            <span class="number">Step {formatCount(steps[place])}</span>
          </label>
        )}
      </header>
      <Problem message={error} />
      <div class="cards">
        {shown.map((run) => {
          const logged = byRun?.get(run.id);
          const rest = { run, step: steps[place], search: props.rowSearch };
          return logged && <RunCard key={run.id} id={key} logged={logged} {...rest} />;
        })}
        {more}
      </div>
    </section>
  );
}

interface CardProps {
  id: string;
  run: Run;
  logged: Logged[];
  step: number;
  search?: string;
}

/** The run's latest values up to the step. */
function RunCard({ id: key, run, logged, step, search }: CardProps) {
  const latest = logged.reduce(
    (found, each) => (each.step <= step && each.step > found ? each.step : found),
    Number.NEGATIVE_INFINITY,
  );
  const listed = logged.filter((each) => each.step === latest);
  const settled = useSettled(latest, 60);
  const whole = useLoaded(
    () => (listed.some(isBare) && settled === latest ? loggedBy(run, key, latest) : null),
    [settled, latest, listed.length],
  );
  const [values, more] = useFirst(listed.some(isBare) ? (whole.value ?? []) : listed, 8);
  const numbered = values.some(({ value }) => hasNumberedColumns(value)) ? values[0].step : null;
  const { value: orders } = useLoaded(
    () =>
      numbered === null
        ? null
        : source.value.ask<string[][]>("columns", { run: run.id, key, step: numbered }),
    [numbered],
  );
  const manyFiles = values.some(({ value }) => listOf(value).length > 2);
  return (
    <div class={manyFiles ? "wide" : undefined}>
      <Card
        title={<RunLink run={run} />}
        aside={values[0] && <span class="header-fact">step {formatCount(values[0].step)}</span>}
      >
        <Problem message={whole.error} />
        {values.map(({ value }, at) => (
          <Value key={at} value={value} search={search} orders={orders} />
        ))}
        {more}
        {!listed.length && <p class="note">Nothing logged by step {formatCount(step)}</p>}
      </Card>
    </div>
  );
}

/** A table or report that was listed without its content. */
const isBare = ({ value }: Logged) =>
  isRich(value) && /table|markdown/.test(String(value._type)) && value._value === undefined;

/** An object lists keys that are numbers first, so Python is asked for such a table's order. */
function hasNumberedColumns(value: Json): boolean {
  if (Array.isArray(value)) return value.some(hasNumberedColumns);
  const rows = listOf(fieldsOf(value)._value);
  return rows.some((row) => /^\d+$/.test(Object.keys(fieldsOf(row))[0] ?? ""));
}
