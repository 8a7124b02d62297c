// A sortable table that draws its rows as they are asked for.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Json } from "../data/model";
import { asNumber } from "../data/values";
import { byName } from "../state/project";
import { useFirst } from "./controls";
import { exactText, shortText } from "./format";

export interface Column<Row> {
  id: string;
  label: string;
  /** A word above the label, such as "config". */
  kind?: string;
  value(row: Row): Json | undefined;
  cell?(row: Row): ComponentChildren;
  descendingFirst?: boolean;
}

interface Props<Row> {
  rows: Row[];
  columns: Column<Row>[];
  /** A column's id after "+" or "-". Without it, the table keeps its own order. */
  sort?: string;
  onSort?(sort: string): void;
  lead?(row: Row): ComponentChildren;
}

export function Grid<Row>({ rows, columns, lead, ...props }: Props<Row>) {
  const [ownSort, setOwnSort] = useState("");
  const { sort = ownSort, onSort = setOwnSort } = props;
  const by = columns.find((column) => sort && column.id === sort.slice(1));
  const descending = sort[0] === "-";
  const [shown, more] = useFirst(by ? sorted(rows, by, descending) : rows, 100);
  const classes = columns.map((column) =>
    shown.some((row) => typeof column.value(row) === "number") ? "number" : undefined,
  );
  const flip = (column: Column<Row>) =>
    onSort(((column === by ? !descending : column.descendingFirst) ? "-" : "+") + column.id);
  return (
    <div class="scroller">
      <table class="grid">
        <thead>
          <tr>
            {lead && <th class="lead" />}
            {columns.map((column, at) => (
              <th
                key={column.id}
                class={classes[at]}
                aria-sort={column !== by ? undefined : descending ? "descending" : "ascending"}
              >
                <button type="button" onClick={() => flip(column)}>
                  {column.kind && <small>{column.kind}</small>}
                  <span>{column.label}</span>
                </button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.map((row, index) => (
            <tr key={index}>
              {lead && <td class="lead">{lead(row)}</td>}
              {columns.map((column, at) => (
                <td key={column.id} class={classes[at]}>
                  {column.cell ? column.cell(row) : shortText(column.value(row))}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {more}
    </div>
  );
}

/** In either direction, NaN and missing values come last. */
function sorted<Row>(rows: Row[], column: Column<Row>, descending: boolean): Row[] {
  const keyed = rows.map((row) => {
    const value = column.value(row);
    const number = asNumber(value);
    const rank = value == null ? 3 : Number.isNaN(number) ? 2 : number === undefined ? 1 : 0;
    return { row, rank, number: number ?? 0, text: rank === 1 ? exactText(value) : "" };
  });
  const sign = descending ? -1 : 1;
  keyed.sort((a, b) => a.rank - b.rank || sign * (a.number - b.number || byName(a.text, b.text)));
  return keyed.map(({ row }) => row);
}
