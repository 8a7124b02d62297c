// Shows any logged value: a picture, a sound, a page, a table, text.

import "./Value.css";
import { useMemo } from "preact/hooks";
import type { Fields, Json } from "../data/model";
import { asNumber, fieldsOf, isFields, listOf } from "../data/values";
import { useFirst } from "./controls";
import { exactText, formatNumber } from "./format";
import { Clipped, type Column, Grid } from "./Grid";
import { Markdown } from "./Markdown";
import { MediaFile } from "./MediaFile";

export const isRich = (value: unknown): value is Fields => isFields(value) && !!value._type;

/** Of a table, only the rows that have the `search` are shown. */
export function Value({ value, search = "" }: { value: Json | undefined; search?: string }) {
  if (Array.isArray(value) && value.some(isRich)) return <Gallery values={value} />;
  if (typeof value === "number" && !Number.isInteger(value)) {
    return <span title={String(value)}>{formatNumber(value)}</span>;
  }
  if (!isRich(value)) return <Clipped text={exactText(value)} />;
  if (typeof value.file_path === "string") {
    return <MediaFile path={value.file_path} value={value} />;
  }
  if (value._type === "trackio.markdown") return <Markdown text={String(value._value ?? "")} />;
  if (value._type === "trackio.table") return <Table rows={listOf(value._value)} search={search} />;
  if (value._type === "trackio.histogram") return <Counts counts={listOf(value.values)} />;
  return <Clipped text={exactText(value)} />;
}

function Gallery({ values }: { values: Json[] }) {
  const [shown, more] = useFirst(values, 24);
  return (
    <div class="gallery">
      {shown.map((value, index) => (
        <Value key={index} value={value} />
      ))}
      {more}
    </div>
  );
}

function Table({ rows, search }: { rows: Json[]; search: string }) {
  const records = useMemo(() => rows.map(fieldsOf), [rows]);
  const names = useMemo(() => [...new Set(records.flatMap(Object.keys))], [records]);
  const found = useMemo(() => {
    const text = search.trim().toLowerCase();
    const has = (cell: Json) => cell !== null && exactText(cell).toLowerCase().includes(text);
    return text ? records.filter((row) => Object.values(row).some(has)) : records;
  }, [records, search]);
  const columns = names.map((name): Column<Fields> => {
    const value = (row: Fields) => (Object.hasOwn(row, name) ? row[name] : null) ?? undefined;
    return { id: name, label: name, value, cell: (row) => <Value value={value(row)} /> };
  });
  if (!found.length) return <p class="note">{rows.length ? "No row matches." : "No rows"}</p>;
  return <Grid label="Logged table" rows={found} columns={columns} />;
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
