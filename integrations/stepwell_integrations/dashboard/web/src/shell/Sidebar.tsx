// The list in which runs are filtered, grouped, shown and hidden. It is every chart's legend.

import { signal } from "@preact/signals";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { Suggestion } from "../pages/runs/NoRuns";
import { Choice, Search } from "../parts/controls";
import { formatCount } from "../parts/format";
import { useSize } from "../parts/hooks";
import { distinctName, RunName } from "../parts/RunName";
import { link } from "../state/address";
import { type Run, statusOf } from "../state/project";
import {
  grouping,
  groupings,
  highlighted,
  isShown,
  listedRuns,
  setShown,
  showAll,
  shownRuns,
  showOnly,
} from "../state/selection";

const ROW_HEIGHT = 28;
const SPARE_ROWS = 12;

export const sidebarOpen = signal(innerWidth > 800);

export function switchSidebar(): void {
  sidebarOpen.value = !sidebarOpen.value;
}

interface Entry {
  id: string;
  label: string;
  colour: string;
  runs: Run[];
  kind: "run" | "group" | "member";
}

export function Sidebar() {
  const [listed, groups] = [listedRuns.value, groupings.value];
  useEffect(
    () => () => {
      highlighted.value = []; // a row that is removed under the pointer is never left
    },
    [],
  );
  return (
    <aside class="sidebar" aria-label="Runs">
      <Search name="filter" label="Filter runs" hint="Filter: name, lr>0.01" icon="filter" />
      {groups.length > 1 && <Choice name="group" label="Group by" options={groups} />}
      <div class="tally">
        <span>
          {formatCount(shownRuns.value.length)} of {formatCount(listed.length)} shown
        </span>
        <button type="button" onClick={showAll}>
          All
        </button>
        <button type="button" onClick={() => showOnly([])}>
          None
        </button>
      </div>
      {listed.length ? (
        <List />
      ) : (
        <p class="note">
          No run matches this filter. <Suggestion />
        </p>
      )}
    </aside>
  );
}

function entriesOf(listed: Run[]): Entry[] {
  const ofRun = (run: Run, colour?: string): Entry => ({
    id: run.id,
    label: distinctName(run),
    colour: colour ?? run.colour,
    runs: [run],
    kind: colour ? "member" : "run",
  });
  if (!grouping.value) return listed.map((run) => ofRun(run));
  return grouping
    .value(listed)
    .flatMap((group): Entry[] => [
      { ...group, id: `group ${group.label}`, kind: "group" },
      ...group.runs.map((run) => ofRun(run, group.colour)),
    ]);
}

/** Only the rows near the window exist. */
function List() {
  const box = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  const [, height] = useSize(box);
  const entries = useMemo(() => entriesOf(listedRuns.value), [listedRuns.value, grouping.value]);
  const first = Math.max(Math.min(top, entries.length) - SPARE_ROWS, 0);
  const near = entries.slice(first, top + Math.ceil(height / ROW_HEIGHT) + SPARE_ROWS);
  return (
    <div
      class="run-list"
      ref={box}
      onScroll={(event) => setTop(Math.floor(event.currentTarget.scrollTop / ROW_HEIGHT))}
    >
      <ul
        style={{
          height: `${entries.length * ROW_HEIGHT}px`,
          paddingTop: `${first * ROW_HEIGHT}px`,
        }}
      >
        {near.map((entry) => (
          <Row key={entry.id} entry={entry} />
        ))}
      </ul>
    </div>
  );
}

function Row({ entry: { label, colour, runs, kind } }: { entry: Entry }) {
  const shown = runs.filter(isShown).length;
  const [{ id }, status] = [runs[0], statusOf(runs[0])];
  const point = (at: Run[]) => () => {
    highlighted.value = at.map((run) => run.id);
  };
  return (
    <li class={kind} onPointerEnter={point(runs)} onPointerLeave={point([])}>
      <label title={label}>
        <input
          type="checkbox"
          aria-label={label}
          style={{ "--colour": colour }}
          checked={shown === runs.length}
          indeterminate={shown > 0 && shown < runs.length}
          onChange={() => setShown(runs, shown < runs.length)}
        />
        {kind === "group" ? <span>{label}</span> : <RunName run={runs[0]} />}
      </label>
      <span class="actions">
        <button type="button" aria-label={`Show only ${label}`} onClick={() => showOnly(runs)}>
          Only
        </button>
        {kind !== "group" && (
          <a href={link("run", { run: id })} aria-label={`Open ${label}`}>
            Open
          </a>
        )}
      </span>
      {kind === "group" ? (
        <span class="state">{runs.length}</span>
      ) : (
        status !== "finished" && <span class={`state ${status}`}>{status}</span>
      )}
    </li>
  );
}
