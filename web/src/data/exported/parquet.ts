// Reads the two shapes of table in an export: with its SQL columns, or with one column per key.

import {
  type AsyncBuffer,
  type FileMetaData,
  parquetMetadataAsync,
  parquetRead,
  parquetReadObjects,
  parquetSchema,
} from "hyparquet";
import { isFields, remembered } from "../values";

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

export class WideTable {
  private readonly columnOfKey = new Map<string, string>();
  private readonly jsonColumns: Set<string>;

  static async open(file: AsyncBuffer): Promise<WideTable> {
    return new WideTable(file, await parquetMetadataAsync(file));
  }

  private constructor(
    private readonly file: AsyncBuffer,
    private readonly metadata: FileMetaData,
  ) {
    const described = metadata.key_value_metadata?.find((entry) => entry.key === "trackio");
    const layout = JSON.parse(described?.value ?? "{}");
    const renamed = new Map<string, string>(Object.entries(layout.key_columns ?? {}));
    const names = parquetSchema(metadata).children.map((child) => child.element.name);
    for (const name of names.slice(names.indexOf("space_id") + 1)) {
      this.columnOfKey.set(renamed.get(name) ?? name, name);
    }
    this.jsonColumns = new Set(layout.json_columns);
  }

  readonly column = remembered(async (name) => {
    const cells: unknown[] = new Array(Number(this.metadata.num_rows));
    await parquetRead({
      file: this.file,
      metadata: this.metadata,
      columns: [name],
      onChunk({ columnData, rowStart }) {
        for (let at = 0; at < columnData.length; at++) cells[rowStart + at] = columnData[at];
      },
    });
    if (!this.jsonColumns.has(name)) return cells;
    return cells.map((cell) => (typeof cell === "string" ? JSON.parse(cell) : null));
  });

  /** Gives a row's value under the address `a/b`, which may be a key or nested in `a`. */
  async reader(address: string): Promise<(row: number) => unknown> {
    const places = await Promise.all(
      splits(address).flatMap(([key, rest]) => {
        const name = this.columnOfKey.get(key);
        return name === undefined ? [] : [this.column(name).then((cells) => ({ cells, rest }))];
      }),
    );
    return (row) => {
      for (const { cells, rest } of places) {
        const value = inside(cells[row], rest);
        if (value != null) return value;
      }
      return null;
    };
  }
}

/** Each way to read an address as a key and a path inside its value, the literal key first. */
function splits(address: string): [key: string, rest: string | null][] {
  const cuts = [...address.matchAll(/\//g)].map((slash) => slash.index).reverse();
  return [
    [address, null],
    ...cuts.map((cut): [string, string] => [address.slice(0, cut), address.slice(cut + 1)]),
  ];
}

function inside(value: unknown, address: string | null): unknown {
  if (address === null) return value;
  if (!isFields(value)) return null;
  for (const [key, rest] of splits(address)) {
    const found = Object.hasOwn(value, key) ? inside(value[key], rest) : null;
    if (found != null) return found;
  }
  return null;
}
