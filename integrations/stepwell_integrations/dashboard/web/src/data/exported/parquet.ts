// Reads an exported table that has its SQL columns.

import { type AsyncBuffer, parquetReadObjects } from "hyparquet";
import { isFields } from "../values";

const JSON_COLUMNS = new Set(["manifest", "metadata", "provenance", "messages", "spans"]);

export async function readRows<Row>(file: AsyncBuffer): Promise<Row[]> {
  const rows = await parquetReadObjects({ file });
  for (const row of rows) {
    for (const [name, cell] of Object.entries(row)) {
      row[name] = JSON_COLUMNS.has(name) && cell ? JSON.parse(cell) : plain(cell);
    }
  }
  return rows as Row[];
}

/** Parquet's 64-bit integers arrive as bigints. */
export function plain(cell: unknown): unknown {
  if (typeof cell === "bigint") return Number(cell);
  if (Array.isArray(cell)) return cell.map(plain);
  if (!isFields(cell)) return cell ?? null;
  return Object.fromEntries(Object.entries(cell).map(([key, item]) => [key, plain(item)]));
}
