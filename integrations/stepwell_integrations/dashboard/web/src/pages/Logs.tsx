// What one run printed, to search and to follow.

import "./Logs.css";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { library } from "../data/library";
import { Empty, Problem, StatusBadge } from "../parts/blocks";
import { Button, Search, Select } from "../parts/controls";
import { formatCount, plural } from "../parts/format";
import { useSettled } from "../parts/hooks";
import { runOption } from "../parts/RunName";
import { change, setting } from "../state/address";
import { type Run, runs, runsById, statusOf } from "../state/project";
import { exportedOutputs, type Output, useOutput } from "./logs/output";
import { NoRuns } from "./runs/NoRuns";
import { Marked } from "./traces/Messages";

const [FIRST_LINES, MOST_LINES] = [1000, 32_000];
const MOST_CHOICES = 500;

export function Logs() {
  const held = new Set(exportedOutputs.value);
  const choices = library.live ? runs.value : runs.value.filter(({ id }) => held.has(id));
  const run = runsById.value.get(setting("run")) ?? choices[0] ?? runs.value[0];
  const search = useSettled(setting("printed"));
  if (!run) return <NoRuns />;
  const newest = new Set([...choices.slice(0, MOST_CHOICES), run]);
  return (
    <>
      <div class="toolbar">
        <Search name="printed" label="Search output" />
        <Select
          label="Run"
          value={run.id}
          options={[...newest].map(runOption)}
          onChange={(id) => change({ run: id })}
        />
        <StatusBadge status={statusOf(run)} />
      </div>
      <RunOutput key={`${run.id} ${search}`} run={run} search={search} />
    </>
  );
}

function RunOutput({ run, search }: { run: Run; search: string }) {
  const [last, setLast] = useState(FIRST_LINES);
  const { value: output, error } = useOutput(run, search, last);
  if (output === undefined) return error ? <Problem message={error} /> : <div class="loading" />;
  if (output === null) {
    return (
      <Empty title="Not in this export" icon="warning">
        An export leaves out what runs printed, unless it is asked to include that.
      </Empty>
    );
  }
  const { lines, unfinished, skipped } = output;
  const count = lines.length + unfinished.length;
  if (!count) return <Empty title={search ? "No line matches" : "Nothing printed"} icon="search" />;
  return (
    <>
      <Problem message={error} />
      <div class="card filling output">
        <header>
          <span class="muted" role="status">
            {skipped > 0 && `The last ${formatCount(count)} of `}
            {plural(count + skipped, "line")}
          </span>
          {skipped > 0 && last < MOST_LINES && (
            <Button label="Show earlier lines" onClick={() => setLast(2 * last)} />
          )}
        </header>
        <Lines output={output} search={search} />
      </div>
    </>
  );
}

/** Stays at the end as lines arrive, unless the viewer has scrolled away from it. */
function Lines({ output, search }: { output: Output; search: string }) {
  const box = useRef<HTMLPreElement>(null);
  const following = useRef(true);
  const text = useMemo(() => [...output.lines, ...output.unfinished].join("\n"), [output]);
  useLayoutEffect(() => {
    if (following.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [text]);
  return (
    <pre
      ref={box}
      role="log"
      onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
        following.current = scrollHeight - scrollTop - clientHeight < 20;
      }}
    >
      <Marked text={text} search={search} most={FIRST_LINES * 5} />
    </pre>
  );
}
