import "./Traces.css";
import { useLayoutEffect, useState } from "preact/hooks";
import { fieldsOf, flatten, seconds } from "../data/values";
import { asFacts, Empty, Facts, Problem, RunById } from "../parts/blocks";
import { Button, Choice, chosenOf, type Option, Search } from "../parts/controls";
import { formatCount, formatDuration, formatNumber, formatTime } from "../parts/format";
import { useLoaded, useSettled } from "../parts/hooks";
import { Icon } from "../parts/Icon";
import { runOption } from "../parts/RunName";
import { change, setting } from "../state/address";
import { counts, runs } from "../state/project";
import { findTrace, findTraces, type Trace } from "./traces/finding";
import { lastSaid, Marked, Messages } from "./traces/Messages";
import { Spans } from "./traces/Spans";

const PAGE = 30;
const EXAMPLE = `messages = [{"role": "user", "content": "Hello"}]
stepwell.log({"chat": stepwell.Trace(messages)})`;

export function Traces() {
  const total = counts.value.get("traces");
  const options: Option[] = [["", "All"], ...runs.value.map(runOption)];
  const run = chosenOf("traced", options) || null;
  const search = useSettled(setting("search"));
  const question = JSON.stringify([run, search]);
  const [paging, setPaging] = useState({ question, offset: 0 });
  const offset = paging.question === question ? paging.offset : 0;
  // New traces wait while one is being read, which they would push off the page.
  const [seen, setSeen] = useState(total);
  const opened = setting("trace");
  const { value: found, error } = useLoaded(
    () => (total ? findTraces({ run, search, offset, limit: PAGE + 1 }) : null),
    [question, offset, seen],
  );
  const traces = found?.slice(0, PAGE) ?? [];
  const isListed = traces.some((trace) => trace.id === opened);
  const isReading = offset > 0 || isListed;
  // A link may name one that newer traces have pushed off the first page.
  const [linkedId] = useState(opened);
  const isAway = !!found && !!opened && opened === linkedId && !isListed;
  const { value: linked } = useLoaded(() => (isAway ? findTrace(opened) : null), [isAway]);
  useLayoutEffect(() => void (isReading || setSeen(total)), [isReading, total]);
  if (!total) return <Empty title="No traces yet" icon="layers" code={EXAMPLE} />;
  const turn = (by: number) => () => setPaging({ question, offset: offset + by });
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
      {isAway && linked && (
        <div class="card traces linked">
          <Entry trace={linked} search={search} open />
        </div>
      )}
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
  const failed = /^(error|failed)$/i.test(String(trace.summary?.status));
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
          {failed && <span class="badge error">error</span>}{" "}
          {trace.hidden && (
            <span class="badge" title="The run was resumed from an earlier step">
              abandoned
            </span>
          )}{" "}
          {figuresOf(trace).join(" · ")}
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

function figuresOf({ key, step, summary }: Trace): string[] {
  const { duration_ms, input_tokens, output_tokens, cost_usd } = summary ?? {};
  const tokens = [input_tokens, output_tokens].map((count) => formatCount(Number(count)));
  return [
    key,
    `step ${formatCount(step)}`,
    typeof duration_ms === "number" ? formatDuration(duration_ms / 1000) : "",
    typeof input_tokens === "number" ? `${tokens.join(" → ")} tokens` : "",
    typeof cost_usd === "number" ? `$${formatNumber(cost_usd)}` : "",
  ].filter(Boolean);
}
