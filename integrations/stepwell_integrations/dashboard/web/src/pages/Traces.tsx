import "./Traces.css";
import { useLayoutEffect, useState } from "preact/hooks";
import { library } from "../data/library";
import { fieldsOf, flatten, seconds } from "../data/values";
import { asFacts, Empty, Facts, Problem, RunById } from "../parts/blocks";
import { asOptions, Button, Choice, chosenOf, type Option, Search } from "../parts/controls";
import { formatCount, formatDuration, formatNumber, formatTime, shortText } from "../parts/format";
import { useLoaded, useSettled } from "../parts/hooks";
import { Icon } from "../parts/Icon";
import { runOption } from "../parts/RunName";
import { change, setting } from "../state/address";
import { ask, counts, runs } from "../state/project";
import { SortBy } from "./logged/choosing";
import { chooseTraces, findTrace, type Trace } from "./traces/finding";
import { lastSaid, Marked, Messages } from "./traces/Messages";
import { Spans } from "./traces/Spans";

const PAGE = 30;
const SHOWN_FIELDS = 3;
const EXAMPLE = `messages = [{"role": "user", "content": "Hello"}]
stepwell.log({"chat": stepwell.Trace(messages)})`;

export function Traces() {
  const total = counts.value.get("traces");
  const options: Option[] = [["", "All"], ...runs.value.map(runOption)];
  const run = chosenOf("traced", options) || null;
  const search = useSettled(setting("search"));
  const [where, sort] = [useSettled(setting("having"), 300), setting("rank")];
  const isChosen = library.live && !!(where || sort);
  const question = JSON.stringify([run, search, where, sort]);
  const [paging, setPaging] = useState({ question, offset: 0 });
  const offset = paging.question === question ? paging.offset : 0;
  // New traces wait while one is being read, which they would push off the page.
  const [seen, setSeen] = useState(total);
  const opened = setting("trace");
  const { value: found, error } = useLoaded(
    () => (total ? chooseTraces({ run, search, where, sort, offset, limit: PAGE + 1 }) : null),
    [question, offset, seen],
  );
  const { value: fields } = useLoaded(() => (total ? ask<string[]>("traceFields") : null), [seen]);
  const named = (fields ?? []).filter((name) => sort.slice(1) === name || where.includes(name));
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
        {library.live && (
          <Search
            name="having"
            label="Filter by metadata"
            hint="Filter: reward>0.9"
            icon="filter"
          />
        )}
        <Choice name="traced" label="Run" options={options} />
        {library.live && (
          <SortBy name="rank" options={[["", "Newest"], ...asOptions(fields ?? [])]} />
        )}
        <span class="spacer" />
        {traces.length > 0 && (
          <span class="muted" role="status">
            {formatCount(offset + 1)} to {formatCount(offset + traces.length)}
            {!run && !search && !(isChosen && where) && ` of ${formatCount(total)}`}
          </span>
        )}
        {offset > 0 && (
          <Button label={isChosen && sort ? "Previous" : "Newer"} onClick={turn(-PAGE)} />
        )}
        {found && found.length > PAGE && (
          <Button label={isChosen && sort ? "Next" : "Older"} onClick={turn(PAGE)} />
        )}
      </div>
      <Problem message={error} />
      {!library.live && (where || sort) && (
        <Problem message="An export cannot filter or sort by metadata. That needs `stepwell show`." />
      )}
      {isAway && linked && (
        <div class="card traces linked">
          <Entry trace={linked} search={search} named={named} open />
        </div>
      )}
      {found?.length === 0 && (
        <Empty title="No trace matches" icon="search">
          {search &&
            "The search looks for this exact text, in any letter case, in messages, metadata and the names of spans."}
        </Empty>
      )}
      {traces.length > 0 && (
        <div class="card traces">
          {traces.map((trace) => (
            <Entry
              key={trace.id}
              trace={trace}
              search={search}
              named={named}
              open={trace.id === opened}
            />
          ))}
        </div>
      )}
    </>
  );
}

interface EntryProps {
  trace: Trace;
  search: string;
  /** The fields that the list was filtered or sorted by. */
  named: string[];
  open: boolean;
}

function Entry({ trace, search, named, open }: EntryProps) {
  const metadata = flatten(fieldsOf(trace.metadata), "metadata/");
  const asked = named
    .filter((name) => name !== "step")
    .map((name) => name.replace(/^(metadata\/)?/, "metadata/"));
  const brief = [...metadata.keys()].filter((name) => isTelling(name, metadata.get(name)));
  const chosenBy = [...new Set([...asked, ...brief.slice(0, SHOWN_FIELDS)])].flatMap((name) => {
    const [label, value] = [name.slice("metadata/".length), metadata.get(name)];
    return value === undefined ? [] : [`${label} ${shortText(value).slice(0, 40)}`];
  });
  const failed = /^(error|failed)$/i.test(String(trace.summary?.status));
  const facts = [
    ...asFacts(metadata),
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
          {[...chosenBy, ...figuresOf(trace)].join(" · ")}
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

/** Whether a field of the metadata is short enough for the list, and not in the summary already. */
function isTelling(name: string, value: unknown): boolean {
  if (/^metadata\/(status|cost_usd|(duration|latency)_ms|usage\/.*|\w+_tokens)$/.test(name)) {
    return false;
  }
  return typeof value !== "object" && name.length + String(value).length <= 45;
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
