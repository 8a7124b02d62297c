// Shows any logged value: a picture, a sound, a page, a table, text.

import "./Value.css";
import { useMemo } from "preact/hooks";
import type { Fields, Json } from "../data/model";
import { asNumber, fieldsOf, isFields, listOf } from "../data/values";
import { useFirst } from "./controls";
import { exactText, formatCount, formatNumber, plural } from "./format";
import { Clipped, type Column, Grid } from "./Grid";
import { Markdown } from "./Markdown";
import { MediaFile } from "./MediaFile";

export const isRich = (value: unknown): value is Fields => isFields(value) && !!value._type;

export interface TableView {
  /** Only the rows that show this text are kept. */
  search?: string;
  /** Lists of columns in their logged order. A table takes the one that has its own. */
  orders?: string[][] | null;
}

export function Value({ value, ...view }: TableView & { value: Json | undefined }) {
  if (Array.isArray(value) && value.some(isRich)) return <Gallery values={value} {...view} />;
  if (isFraction(value)) return <span title={String(value)}>{shownText(value)}</span>;
  if (!isRich(value)) return <Clipped text={exactText(value)} />;
  if (typeof value.file_path === "string") {
    return <MediaFile path={value.file_path} value={value} />;
  }
  if (value._type === "trackio.markdown") return <Markdown text={String(value._value ?? "")} />;
  if (value._type === "trackio.table") return <Table rows={listOf(value._value)} {...view} />;
  if (value._type === "trackio.histogram") return <Counts counts={listOf(value.values)} />;
  return <Clipped text={exactText(value)} />;
}

function Gallery({ values, ...view }: TableView & { values: Json[] }) {
  const [shown, more] = useFirst(values, 24);
  return (
    <div class="gallery">
      {shown.map((value, index) => (
        <Value key={index} value={value} {...view} />
      ))}
      {more}
    </div>
  );
}

const DIGITS = 7;

const isFraction = (value: unknown): value is number =>
  typeof value === "number" && value % 1 !== 0;

/** What a cell reads as. Of a file that is its caption, and not its path. */
function shownText(cell: Json | undefined): string {
  if (isFraction(cell)) return formatNumber(cell, DIGITS);
  if (Array.isArray(cell) && cell.some(isRich)) return cell.map(shownText).join("\n");
  if (!isRich(cell)) return cell == null ? "" : exactText(cell);
  if (cell._type !== "trackio.table") return shownText(cell.caption ?? cell._value);
  return listOf(cell._value).map(fieldsOf).map(rowText).join("\n");
}

const rowText = (row: Fields): string => Object.values(row).map(shownText).join("\n");

function Table({ rows, search = "", orders }: TableView & { rows: Json[] }) {
  const records = useMemo(() => rows.map(fieldsOf), [rows]);
  const names = useMemo(() => {
    const own = new Set(records.flatMap(Object.keys));
    const fits = (order: string[]) => order.length === own.size && order.every((n) => own.has(n));
    return orders?.find(fits) ?? [...own];
  }, [records, orders]);
  const text = search.trim().toLowerCase();
  const texts = useMemo(
    () => (text ? records.map((row) => rowText(row).toLowerCase()) : []),
    [records, !text],
  );
  const found = text ? records.filter((_, at) => texts[at].includes(text)) : records;
  const columns = names.map((name): Column<Fields> => {
    const cell = (row: Fields) => (Object.hasOwn(row, name) ? row[name] : null) ?? undefined;
    const value = (row: Fields) => (isRich(cell(row)) ? shownText(cell(row)) : cell(row));
    return { id: name, label: name, value, cell: (row) => <Value value={cell(row)} /> };
  });
  return (
    <>
      {found.length > 0 && <Grid label="Logged table" rows={found} columns={columns} />}
      <p class="row-count muted" role="status">
        {text && `${formatCount(found.length)} of `}
        {plural(rows.length, "row")}
      </p>
    </>
  );
}

function Counts({ counts }: { counts: Json[] }) {
  const heights = counts.map((count) => asNumber(count) || 0);
  const top = heights.reduce((a, b) => Math.max(a, b), 0) || 1;
  return (
    <svg class="counts" viewBox={`0 -1 ${heights.length} 1`} preserveAspectRatio="none" role="img">
      <title>Histogram</title>
      <path d={`M0 0${heights.map((height) => `V${-height / top}h1`).join("")}V0z`} />
    </svg>
  );
}
