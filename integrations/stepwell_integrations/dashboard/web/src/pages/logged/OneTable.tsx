// A key's tables as one, across the shown runs and all their steps. Python chooses the rows.

import "./OneTable.css";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { Empty, Problem, RunById } from "../../parts/blocks";
import { asOptions, Button, Choice, type Option, Select } from "../../parts/controls";
import { formatCount, plural } from "../../parts/format";
import { type Column, Grid } from "../../parts/Grid";
import { useLoaded, useResults, useSettled } from "../../parts/hooks";
import { runOption } from "../../parts/RunName";
import { change, setting } from "../../state/address";
import { keysOf, type Run, runsById } from "../../state/project";
import { hasKey, isKnown } from "../../state/results";
import { shownRuns } from "../../state/selection";
import { Aligned, stepLabel } from "./Aligned";
import {
  type AlignedPage,
  askChosen,
  OWN_COLUMNS,
  oneAtATime,
  type Row,
  type TablePage,
} from "./asking";
import { Cell } from "./Cell";
import { SortBy, Typed } from "./choosing";
import { NoneShown } from "./Logged";
import { markOf } from "./values";

const [ROWS, VALUES, MOST_SIDES] = [50, 20, 8];
const NEWEST = "-step";
const TO_START = { skip: null };
const ANEW = { where: null, order: null, align: null, side: null, at: null, ...TO_START };

export function OneTable({ tools }: { tools: ComponentChildren }) {
  const [all, shown] = [keysOf("table"), shownRuns.value];
  useResults(shown, all);
  const keys = all.filter((key) => shown.some((run) => hasKey(run, key)));
  const key = keys.includes(setting("table")) ? setting("table") : keys[0];
  if (!shown.every(isKnown) && !key) return <div class="loading" />;
  if (key === undefined) return <NoneShown name="tables" />;
  return (
    <Chosen key={key} id={key} runs={shown.filter((run) => hasKey(run, key))} tools={tools}>
      <Select
        label="Table"
        value={key}
        options={asOptions(keys)}
        onChange={(table) => change({ table, ...ANEW })}
      />
    </Chosen>
  );
}

/** Asks for the page that the address names. */
function usePage(key: string, runs: Run[]) {
  const typed = JSON.stringify(["where", "rows", "at"].map(setting));
  const [where, search, at]: string[] = JSON.parse(useSettled(typed, 300));
  const [by, order, side] = ["align", "order", "side"].map(setting);
  const offset = Math.max(Math.floor(Number(setting("skip"))) || 0, 0);
  const words = at.split(/[\s,]+/).filter(Boolean);
  const steps = words.map((word) => (/^-?\d+$/.test(word) ? Number(word) : word));
  const fitting = by ? runs.slice(0, Math.max(MOST_SIDES / (steps.length || 1), 1)) : runs;
  const oldestFirst = [...fitting].sort((a, b) => a.started - b.started);
  const common = { key, run: oldestFirst.map((run) => run.id), where, search, offset };
  const args = by
    ? { ...common, by, steps, sort: order, side: side === "change" ? side : +side, limit: VALUES }
    : { ...common, sort: order || NEWEST, limit: ROWS };
  const question = JSON.stringify(args);
  // New rows wait while a later page is being read, which they would shift.
  const marks = offset ? "" : fitting.map((run) => markOf(run, key)).join();
  const inTurn = useMemo(oneAtATime, []);
  const load = async () => {
    const page = await askChosen<TablePage | AlignedPage>(by ? "alignedPage" : "tablePage", args);
    return { page, question, by, offset };
  };
  const { value, error } = useLoaded(() => inTurn(load), [question, marks]);
  const isStale = value?.question !== question;
  return { answer: value, error, isStale, search, leftOut: runs.length - fitting.length };
}

interface Props {
  id: string;
  runs: Run[];
  tools: ComponentChildren;
  children: ComponentChildren;
}

function Chosen({ id: key, runs, tools, children }: Props) {
  const { answer, error, isStale, search, leftOut } = usePage(key, runs);
  const [page, by] = [answer?.page, setting("align")];
  const own = page?.columns.slice(OWN_COLUMNS) ?? [];
  const alignments = asOptions([...new Set([...own, by])].filter(Boolean));
  const card = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    card.current?.querySelector(".scroller")?.scrollTo({ top: 0 });
  }, [answer?.question]);
  return (
    <>
      <div class="toolbar one-table">
        {children}
        <Typed name="where" label="Filter" hint="reward>0.9 step>=100" also={TO_START} />
        <Typed name="rows" label="Search" hint="any text" also={TO_START} />
        <Select
          label="Align by"
          value={by}
          options={[["", "Nothing"], ...alignments]}
          onChange={(align) => change({ align, order: null, side: null, ...TO_START })}
        />
        {by && <Typed name="at" label="Steps" hint="0, 500" also={{ side: null, ...TO_START }} />}
        {by && page && "sides" in page && <AlignedOrder page={page} own={own} />}
        <span class="spacer" />
        {tools}
      </div>
      <Problem message={error} />
      {error && !answer && (
        <Button label="Clear the filter and order" onClick={() => change(ANEW)} />
      )}
      {leftOut > 0 && (
        <p class="note">
          {plural(leftOut, "more run")} would not fit side by side. Tick those to compare.
        </p>
      )}
      {!answer && !error && <div class="loading" />}
      {answer && page && (
        <div class="filling one-table" aria-busy={isStale} ref={card}>
          <div class="card">
            {"sides" in page ? (
              <Aligned page={page} by={answer.by} search={search} />
            ) : (
              <Rows page={page} search={search} />
            )}
            {!page.matched && <Empty title="No row matches" icon="search" />}
            <Pager page={page} offset={answer.offset} />
          </div>
        </div>
      )}
    </>
  );
}

function AlignedOrder({ page, own }: { page: AlignedPage; own: string[] }) {
  const sides = page.sides.map((side, at): Option => {
    const run = runsById.value.get(side[0]);
    return [at ? String(at) : "", `${run ? runOption(run)[1] : side[0]}, ${stepLabel(side)}`];
  });
  return (
    <>
      <SortBy name="order" options={[["", "First logged"], ...asOptions(own)]} also={TO_START} />
      {setting("order") && (
        <Choice name="side" label="In" options={[...sides, ["change", "Last side minus first"]]} />
      )}
    </>
  );
}

function Rows({ page, search }: { page: TablePage; search: string }) {
  const columns = page.columns.map(
    (name, at): Column<Row> => ({
      id: name,
      label: at === 1 ? "run" : name,
      value: (row) => (at === 1 ? null : row[at]),
      cell: (row) =>
        at === 1 ? <RunById id={String(row[0])} /> : <Cell value={row[at]} search={search} />,
    }),
  );
  return (
    <Grid
      label="Logged table"
      rows={page.rows}
      columns={columns.slice(1)}
      sort={setting("order") || NEWEST}
      isSorted
      onSort={(order) => change({ order, ...TO_START })}
      pageSize={ROWS}
    />
  );
}

function Pager({ page, offset }: { page: TablePage | AlignedPage; offset: number }) {
  const [size, noun] = "sides" in page ? [VALUES, "value"] : [ROWS, "row"];
  const stop = Math.min(offset + size, page.matched);
  const turn = (to: number) => () => change({ skip: to > 0 ? String(to) : null });
  return (
    <footer class="row-count">
      <span class="muted" role="status">
        {page.matched < page.total && `${formatCount(page.matched)} of `}
        {plural(page.total, noun)}
      </span>
      <span class="spacer" />
      {page.matched > size && offset < stop && (
        <span class="muted">
          {formatCount(offset + 1)} to {formatCount(stop)}
        </span>
      )}
      {offset > 0 && <Button label="Previous" onClick={turn(Math.min(offset, stop) - size)} />}
      {stop < page.matched && <Button label="Next" onClick={turn(stop)} />}
    </footer>
  );
}
