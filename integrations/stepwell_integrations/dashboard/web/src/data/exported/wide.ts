// Reads an exported table that has one column per key.

import {
  type AsyncBuffer,
  type FileMetaData,
  parquetMetadataAsync,
  parquetRead,
  parquetSchema,
} from "hyparquet";
import { countUpTo, groupBy, isFields, remembered } from "../values";

/** Gives a cell by its place among the rows that were asked for. Null if it is empty. */
export type Reader = (at: number) => unknown;

export class WideTable {
  private readonly columnOfKey = new Map<string, string>();
  private readonly jsonColumns: Set<string>;
  /** The first row of each row group, and the end of the last. */
  private readonly starts = [0];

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
    for (const [group, { num_rows }] of metadata.row_groups.entries()) {
      this.starts.push(this.starts[group] + Number(num_rows));
    }
  }

  /** Each run's rows, in ascending order. */
  async rowsByRun(): Promise<Map<unknown, Uint32Array>> {
    const pieces = await Promise.all(
      this.metadata.row_groups.map(async (_, group) => {
        const runs = await this.decoded("run_id", group);
        return [...groupBy(runs.keys(), (at) => runs[at])].map(([run, places]) => ({
          run,
          rows: new Uint32Array(places).map((at) => at + this.starts[group]),
        }));
      }),
    );
    const byRun = [...groupBy(pieces.flat(), (piece) => piece.run)];
    return new Map(byRun.map(([run, own]) => [run, joined(own.map((piece) => piece.rows))]));
  }

  /** Reads only the row groups that hold some of `rows`. */
  async column(name: string, rows: Uint32Array): Promise<Reader> {
    const { starts } = this;
    const groups = await Promise.all(
      this.metadata.row_groups.map((_, group) =>
        countUpTo(rows, starts[group + 1] - 1) > countUpTo(rows, starts[group] - 1)
          ? this.chunk(`${group} ${name}`)
          : () => null,
      ),
    );
    let group = 0; // rows are mostly asked for in order
    return (at) => {
      const row = rows[at];
      if (row < starts[group] || row >= starts[group + 1]) group = countUpTo(starts, row) - 1;
      return groups[group](row - starts[group]);
    };
  }

  /** Gives the values under the address `a/b`, which may be a key or nested in `a`. */
  async reader(address: string, rows: Uint32Array): Promise<Reader> {
    const places = await Promise.all(
      splits(address).flatMap(([key, rest]) => {
        const name = this.columnOfKey.get(key);
        return name === undefined ? [] : [this.column(name, rows).then((read) => ({ read, rest }))];
      }),
    );
    if (places.length === 1 && places[0].rest === null) return places[0].read;
    return (at) => {
      for (const { read, rest } of places) {
        const value = inside(read(at), rest);
        if (value != null) return value;
      }
      return null;
    };
  }

  private readonly chunk = remembered(async (groupAndName): Promise<Reader> => {
    const name = groupAndName.slice(groupAndName.indexOf(" ") + 1);
    const cells = await this.decoded(name, Number.parseInt(groupAndName, 10));
    if (!this.jsonColumns.has(name)) return packed(cells);
    return packed(cells.map((cell) => (typeof cell === "string" ? JSON.parse(cell) : null)));
  });

  private async decoded(name: string, group: number): Promise<unknown[]> {
    const [first, rowEnd] = this.starts.slice(group, group + 2);
    const cells: unknown[] = new Array(rowEnd - first);
    await parquetRead({
      file: this.file,
      metadata: this.metadata,
      columns: [name],
      rowStart: first,
      rowEnd,
      onChunk({ columnData, rowStart }) {
        for (let at = 0; at < columnData.length; at++)
          cells[rowStart - first + at] = columnData[at];
      },
    });
    return cells;
  }
}

/** Numbers take a third of the memory in a typed array. */
function packed(cells: unknown[]): Reader {
  const [numbers, missing] = [new Float64Array(cells.length), new Uint8Array(cells.length)];
  for (let at = 0; at < cells.length; at++) {
    const cell = cells[at];
    if (cell == null) missing[at] = 1;
    else if (typeof cell === "number" || typeof cell === "bigint") numbers[at] = Number(cell);
    else return cellReader(cells);
  }
  return (at) => (missing[at] ? null : numbers[at]);
}

// Apart, because a closure above would keep the cells alive for the typed arrays too.
const cellReader =
  (cells: unknown[]): Reader =>
  (at) =>
    cells[at] ?? null;

function joined(pieces: Uint32Array[]): Uint32Array {
  const whole = new Uint32Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
  let offset = 0;
  for (const piece of pieces) {
    whole.set(piece, offset);
    offset += piece.length;
  }
  return whole;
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
