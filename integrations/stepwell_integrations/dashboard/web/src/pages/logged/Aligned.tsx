// The rows of runs or steps side by side, under the value that they share.

import { RunById } from "../../parts/blocks";
import { useFirst } from "../../parts/controls";
import { formatCount, plural } from "../../parts/format";
import { type AlignedPage, type Answers, OWN_COLUMNS, type Row, type Side } from "./asking";
import { Cell, isLong } from "./Cell";

export const stepLabel = ([, step]: Side) =>
  typeof step === "number" ? `step ${formatCount(step)}` : step === "first" ? "earliest" : "latest";

interface Shown {
  /** The name and place of each column that differs between the sides. */
  fields: [name: string, at: number][];
  search: string;
}

export function Aligned({ page, by, search }: { page: AlignedPage; by: string; search: string }) {
  const fields = page.columns
    .map((name, at): [string, number] => [name, at])
    .filter(([name, at]) => at >= OWN_COLUMNS && name !== by);
  return (
    <div class="scroller">
      <table
        class="grid aligned"
        aria-label="Aligned rows"
        style={{ "--sides": page.sides.length }}
      >
        <thead>
          <tr>
            {page.sides.map((side) => (
              <th key={side.join()}>
                <RunById id={side[0]} /> {stepLabel(side)}
              </th>
            ))}
          </tr>
        </thead>
        {page.values.map(([value, sides]) => (
          <tbody key={JSON.stringify(value)}>
            <tr>
              <th colSpan={sides.length} scope="rowgroup">
                <Cell value={value} search={search} />
              </th>
            </tr>
            <tr>
              {sides.map((answers, at) => (
                <td key={at}>
                  <SideRows answers={answers} fields={fields} search={search} />
                </td>
              ))}
            </tr>
          </tbody>
        ))}
      </table>
    </div>
  );
}

function SideRows({ answers: [rows, matched, total], ...shown }: Shown & { answers: Answers }) {
  const [first, more] = useFirst(rows, 2);
  if (!total) return <span class="muted">Not logged</span>;
  return (
    <>
      {first.map((row, at) => (
        <Answer key={at} row={row} matches={at < matched} {...shown} />
      ))}
      {more}
      {!more && total > rows.length && (
        <p class="muted">
          And {plural(total - rows.length, "more row")}, which the plain table has
        </p>
      )}
    </>
  );
}

function Answer({ row, matches, fields, search }: Shown & { row: Row; matches: boolean }) {
  const filled = fields.filter(([, at]) => row[at] !== null);
  const field = ([name, at]: [string, number]) => (
    <div key={name} class={isLong(row[at]) ? "long" : undefined}>
      <dt>{name}</dt>
      <dd>
        <Cell value={row[at]} search={search} />
      </dd>
    </div>
  );
  return (
    <dl class={matches ? "answer" : "answer unmatched"}>
      {field(["step", OWN_COLUMNS - 1])}
      {filled.filter(([, at]) => !isLong(row[at])).map(field)}
      {filled.filter(([, at]) => isLong(row[at])).map(field)}
    </dl>
  );
}
