import "./Traces.css";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Trace } from "../data/model";
import { fieldsOf, flatten, seconds } from "../data/values";
import { asFacts, Empty, Facts, Problem, RunById } from "../parts/blocks";
import { Button, Choice, chosenOf, type Option, Search } from "../parts/controls";
import { formatCount, formatDuration, formatTime } from "../parts/format";
import { useLoaded, useSettled } from "../parts/hooks";
import { Icon } from "../parts/Icon";
import { change, setting } from "../state/address";
import { counts, runs, source } from "../state/project";
import { lastSaid, Marked, Messages } from "./traces/Messages";
import { Spans, timeline } from "./traces/Spans";

const PAGE = 30;
const EXAMPLE = `messages = [{"role": "user", "content": "Hello"}]
stepwell.log({"chat": stepwell.Trace(messages)})`;

export function Traces() {
  const total = counts.value.get("traces");
  const options: Option[] = [["", "All"], ...runs.value.map((run): Option => [run.id, run.name])];
  const run = chosenOf("traced", options) || null;
  const search = useSettled(setting("search"));
  const question = JSON.stringify([run, search]);
  const [paging, setPaging] = useState({ question, offset: 0 });
  const offset = paging.question === question ? paging.offset : 0;
  // New traces wait while one is being read, which they would push off the page.
  const [seen, setSeen] = useState(total);
  const opened = setting("trace");
  const { value: found, error } = useLoaded(
    () => (total ? source.value.traces({ run, search, offset, limit: PAGE + 1 }) : null),
    [question, offset, seen],
  );
  const isReading = offset > 0 || !!found?.some((trace) => trace.id === opened);
  useLayoutEffect(() => void (isReading || setSeen(total)), [isReading, total]);
  if (!total) return <Empty title="No traces yet" icon="layers" code={EXAMPLE} />;
  const turn = (by: number) => () => setPaging({ question, offset: offset + by });
  const traces = found?.slice(0, PAGE) ?? [];
  return (
    <>
      <div class="toolbar">
        <Search name="search" label="Search traces" />
        <Choice name="traced" label="Run" options={options} />
        <span class="spacer" />
        {traces.length > 0 && (
          <span class="muted" role="status">
            {formatCount(offset + 1)} to {formatCount(offset + traces.length)}
            {!run && !search && ` of ${formatCount(total)}`}
          </span>
        )}
        {offset > 0 && <Button label="Newer" onClick={turn(-PAGE)} />}
        {found && found.length > PAGE && <Button label="Older" onClick={turn(PAGE)} />}
      </div>
      <Problem message={error} />
      {found?.length === 0 && (
        <Empty title="No trace matches" icon="search">
          The search looks for this exact text, in any letter case, in messages, metadata and the
          names of spans.
        </Empty>
      )}
      {traces.length > 0 && (
        <div class="card traces">
          {traces.map((trace) => (
            <Entry key={trace.id} trace={trace} search={search} open={trace.id === opened} />
          ))}
        </div>
      )}
    </>
  );
}

function Entry({ trace, search, open }: { trace: Trace; search: string; open: boolean }) {
  const { spans, total } = timeline(trace.spans);
  const facts = [
    ...asFacts(flatten(fieldsOf(trace.metadata), "metadata/")),
    ...asFacts(
      Object.entries({ Logged: formatTime(seconds(trace.timestamp), true), Id: trace.id }),
    ),
  ];
  return (
    <div class="trace">
      <button
        type="button"
        aria-expanded={open}
        onClick={() => change({ trace: open ? null : trace.id })}
      >
        <Icon name="chevron" />
        <b>
          <Marked text={lastSaid(trace.messages, /user|human/i) || trace.key} search={search} />
        </b>
        <span class="muted">
          <Marked text={lastSaid(trace.messages, /assistant|model|ai/i)} search={search} />
        </span>
      </button>
      <div class="about">
        <RunById id={trace.run_id} />
        <span class="muted">
          {spans.some((each) => each.failed) && <span class="badge error">error</span>} {trace.key}{" "}
          · step {formatCount(trace.step)}
          {total > 0 && ` · ${formatDuration(total)}`}
        </span>
      </div>
      {open && (
        <div class="opened">
          <Messages messages={trace.messages} search={search} />
          <div>
            <Spans spans={trace.spans} search={search} />
            <Facts rows={facts} />
          </div>
        </div>
      )}
    </div>
  );
}
