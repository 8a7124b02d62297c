// One read-only statement on the project's database. The server enforces that, and the limits.

import "./Sql.css";
import { signal } from "@preact/signals";
import { useMemo, useState } from "preact/hooks";
import type { Json, SqlResult } from "../data/model";
import { Card, Empty, Problem } from "../parts/blocks";
import { Button } from "../parts/controls";
import { exactText, formatDuration, plural } from "../parts/format";
import { Clipped, type Column, Grid } from "../parts/Grid";
import { useLoaded } from "../parts/hooks";
import { change, setting } from "../state/address";
import { keySetOf, keysOf, project, runs, source } from "../state/project";
import { byInterest } from "../state/results";

/** What was typed since the last statement ran. It outlives a visit to another page. */
const unsent = signal({ place: "", text: "" });

function examples(): Record<string, string> {
  const logged = new Set([...new Set(runs.value.map(keySetOf))].flat());
  const key = byInterest(keysOf("number")).find((each) => logged.has(each)) ?? "loss";
  const [table] = keysOf("table").map((each) => each.replaceAll('"', '""'));
  return {
    "Rows by run": `SELECT run_name, count(*) AS logged, max(step) AS last_step
FROM metrics GROUP BY run_id ORDER BY logged DESC`,
    "One metric": `SELECT run_name, step, value FROM scalars
WHERE key = '${key.replaceAll("'", "''")}' LIMIT 100`,
    ...(table && { "Logged table": `SELECT * FROM "tables/${table}" LIMIT 100` }),
    Configs: "SELECT run_name, key, value FROM configs, json_each(config) LIMIT 100",
    Tables: `SELECT t.name AS "table", group_concat(c.name, ', ') AS columns
FROM sqlite_master t, pragma_table_info(t.name) c
WHERE t.type = 'table' AND t.name NOT GLOB '*trace_*' GROUP BY 1`,
  };
}

export function Sql() {
  const { sql: ask } = source.value;
  if (ask) return <Editor ask={ask} />;
  return (
    <Empty title="SQL needs the live dashboard" code="stepwell show">
      An export has no database. DuckDB and pandas can query its Parquet files.
    </Empty>
  );
}

function Editor({ ask }: { ask(sql: string): Promise<SqlResult> }) {
  const asked = setting("sql");
  const place = `${project.value} ${asked}`;
  const shown = useMemo(examples, [keysOf("number").length, keysOf("table").length]);
  const draft = unsent.value.place === place ? unsent.value.text : asked || shown["Rows by run"];
  const [turn, setTurn] = useState(0);
  const question = `${turn} ${asked}`;
  const { value: answer } = useLoaded(async () => {
    const start = performance.now();
    const result = asked ? await ask(asked).catch((error: Error) => error) : null;
    return { question, result, seconds: (performance.now() - start) / 1000 };
  }, [question]);
  const run = (sql: string) => {
    unsent.value = { place: "", text: "" };
    change({ sql: sql.trim() });
    setTurn(turn + 1);
  };
  const isRunning = !!asked && answer?.question !== question;
  const result = isRunning ? null : answer?.result;
  return (
    <>
      <div class="sql">
        <textarea
          aria-label="SQL"
          spellcheck={false}
          value={draft}
          onInput={(event) => {
            unsent.value = { place, text: event.currentTarget.value };
          }}
          onKeyDown={({ key, ctrlKey, metaKey }) =>
            key === "Enter" && (ctrlKey || metaKey) && run(draft)
          }
        />
        <div>
          <button type="button" class="button primary" onClick={() => run(draft)}>
            Run
          </button>
          <span class="muted" role="status">
            {isRunning ? "Running…" : "Ctrl+Enter · read-only SQLite"}
          </span>
          <span class="spacer" />
          {Object.entries(shown).map(([label, sql]) => (
            <Button key={label} label={label} onClick={() => run(sql)} />
          ))}
        </div>
      </div>
      {result instanceof Error ? (
        <Problem message={result.message} />
      ) : (
        result && <Result key={question} {...result} seconds={answer?.seconds} />
      )}
    </>
  );
}

function Result({ columns, rows, cut, seconds }: SqlResult & { seconds?: number }) {
  const described = columns.map(
    (label, at): Column<Json[]> => ({
      id: String(at),
      label,
      value: (row) => row[at],
      cell: (row) =>
        row[at] === null ? <span class="muted">NULL</span> : <Clipped text={exactText(row[at])} />,
    }),
  );
  return (
    <div class="filling">
      <Card
        title={cut ? `The first ${plural(rows.length, "row")}` : plural(rows.length, "row")}
        aside={<span class="header-fact">{formatDuration(seconds)}</span>}
      >
        {cut && (
          <p class="note">
            The result was cut at the size limit. <code>stepwell query</code> gives all of it.
          </p>
        )}
        <Grid label="Result" rows={rows} columns={described} />
      </Card>
    </div>
  );
}
