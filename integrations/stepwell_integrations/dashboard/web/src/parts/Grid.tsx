// A sortable table that draws its rows and columns as they are asked for.

import "./Grid.css";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Json } from "../data/model";
import { byName } from "../state/project";
import { useFirst } from "./controls";
import { exactText, shortText } from "./format";
import { isLargeInteger, numberIn } from "./numbers";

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
  label: string;
  rows: Row[];
  columns: Column<Row>[];
  /** A column's id after "+" or "-". Without it, the table keeps its own order. */
  sort?: string;
  firstSort?: string;
  /** The rows come in the order that `sort` names. */
  isSorted?: boolean;
  onSort?(sort: string): void;
  /** Keeps the focus with a row that moves. */
  keyOf?(row: Row): string | number;
  pageSize?: number;
}

export function Grid<Row>({ label, rows, keyOf, pageSize = 50, ...props }: Props<Row>) {
  const [ownSort, setOwnSort] = useState("");
  const { sort = ownSort || (props.firstSort ?? ""), onSort = setOwnSort } = props;
  const by = props.columns.find((column) => sort && column.id === sort.slice(1));
  const descending = sort[0] === "-";
  const ordered = by && !props.isSorted ? sorted(rows, by, descending) : rows;
  const [shown, moreRows] = useFirst(ordered, pageSize);
  const [columns, moreColumns] = useFirst(props.columns, 60);
  const classes = columns.map((column) =>
    shown.some((row) => numberIn(column.value(row)) !== undefined) ? "number" : undefined,
  );
  const flip = (column: Column<Row>) =>
    onSort(((column === by ? !descending : column.descendingFirst) ? "-" : "+") + column.id);
  return (
    <div class="scroller">
      <table class="grid" aria-label={label}>
        <thead>
          <tr>
            {columns.map((column, at) => (
              <th
                key={column.id}
                class={classes[at]}
                aria-sort={column !== by ? undefined : descending ? "descending" : "ascending"}
              >
                <button type="button" onClick={() => flip(column)}>
                  {column.kind && <small>{column.kind} </small>}
                  <span>{column.label}</span>
                </button>
              </th>
            ))}
            {moreColumns && <th>{moreColumns}</th>}
          </tr>
        </thead>
        <tbody>
          {shown.map((row, index) => (
            <tr key={keyOf?.(row) ?? index}>
              {columns.map((column, at) => (
                <td key={column.id} class={classes[at]}>
                  {column.cell ? column.cell(row) : shortText(column.value(row))}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {moreRows}
    </div>
  );
}

/** Numbers come before text. In either direction, NaN and missing values come last. */
function sorted<Row>(rows: Row[], column: Column<Row>, descending: boolean): Row[] {
  const keyed = rows.map((row) => {
    const value = column.value(row);
    const number = numberIn(value);
    const rank = value == null ? 3 : number === undefined ? 1 : Number.isNaN(number) ? 2 : 0;
    const exact = isLargeInteger(value) ? BigInt(value) : number || 0;
    return { row, rank, exact, text: rank === 1 ? exactText(value) : "" };
  });
  const sign = descending ? -1 : 1;
  keyed.sort((a, b) => {
    if (a.rank !== b.rank) return a.rank - b.rank;
    if (a.rank === 1) return a.text === b.text ? 0 : sign * byName(a.text, b.text);
    return a.exact < b.exact ? -sign : a.exact > b.exact ? sign : 0;
  });
  return keyed.map(({ row }) => row);
}

const MOST_CHARACTERS = 300;

/** Text that may be very long. */
export function Clipped({ text }: { text: string }) {
  const [whole, setWhole] = useState(false);
  if (text.length <= MOST_CHARACTERS) return <span class="text">{text}</span>;
  return (
    <span class="text">
      {whole ? text : `${text.slice(0, MOST_CHARACTERS)}…`}{" "}
      <button type="button" class="inline" onClick={() => setWhole(!whole)}>
        {whole ? "Less" : "More"}
      </button>
    </span>
  );
}
