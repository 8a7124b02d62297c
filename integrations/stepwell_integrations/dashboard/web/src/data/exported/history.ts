// Curves and logged values, from an export's table of metrics or of system metrics.
// A "row" is a place among the rows of one run.

import type { Curve, Json, Logged, Question, Wanted } from "../model";
import { asNumber, countUpTo, fieldsOf, listOf, remembered, seconds } from "../values";
import { type Attempt, canHideRows, ranker, shownRows } from "./attempts";
import { plain } from "./parquet";
import { evenly, means, outline } from "./thinning";
import type { WideTable } from "./wide";

export interface Resumes {
  /** By run, oldest first. */
  attempts: Map<string, Attempt[]>;
  attemptOfWriter: Map<string, string>;
}

type OfRow = (row: number) => number;

export class History {
  /** System metrics have no steps, and no attempt hides them. */
  static async open(table: WideTable, resumes: Resumes | null): Promise<History> {
    return new History(table, resumes, await table.rowsByRun());
  }

  private constructor(
    private readonly table: WideTable,
    private readonly resumes: Resumes | null,
    private readonly rowsByRun: Map<unknown, Uint32Array>,
  ) {}

  async logged(run: string, key: string, step: number | null): Promise<Logged[]> {
    const { rows, read, stepOf } = await this.values(run, key);
    return rows
      .filter((row) => step === null || stepOf(row) === step)
      .map((row) => ({ step: stepOf(row), value: plain(read(row)) as Json }));
  }

  async histograms(run: string, key: string, steps: number[] | null, most: number | null) {
    const { rows, read, stepOf } = await this.values(run, key);
    const inside = rows.filter(
      (row) => !steps || (stepOf(row) >= steps[0] && stepOf(row) <= steps[1]),
    );
    return evenly(inside, most ?? inside.length).flatMap((row) => {
      const { bins, values } = fieldsOf(plain(read(row)));
      const [edges, counts] = [bins, values].map((list) => listOf(list).map(Number));
      return bins ? [{ step: stepOf(row), edges, counts }] : [];
    });
  }

  async curve([run, key, start, stop]: Wanted, question: Question): Promise<Curve | null> {
    const [{ rows, values, resumes }, { stepOf }, xOf] = await Promise.all([
      this.numbers(JSON.stringify([run, key])),
      this.facts(run),
      this.axis(run, question.x),
    ]);
    if (!rows.length || !xOf) return null;
    const end = Math.min(stop ?? rows.length, rows.length);
    const kept = outline(values, start, end, question.points ?? Number.POSITIVE_INFINITY);
    const marked = resumes.filter((place) => place >= start && place < end);
    const place = new Float64Array(
      marked.length ? [...new Set([...kept, ...marked])] : kept,
    ).sort();
    return {
      total: rows.length,
      resumes,
      place,
      x: place.map((at) => xOf(rows[at])),
      step: place.map((at) => stepOf(rows[at])),
      value: place.map((at) => values[at]),
      mean: means(values, place),
    };
  }

  /** `ranks` tells each row's attempt, if the run was resumed. */
  private readonly facts = remembered(async (run) => {
    const own = this.rowsByRun.get(run) ?? new Uint32Array();
    const attempts = this.resumes?.attempts.get(run) ?? [];
    const column = (name: string) => this.table.column(name, own);
    const stepOf = (this.resumes ? await column("step") : (row: number) => row) as OfRow;
    if (!this.resumes || !canHideRows(attempts)) return { own, attempts, stepOf };
    const [idOf, timeOf] = await Promise.all(["log_id", "timestamp"].map(column));
    const rank = ranker(attempts, this.resumes.attemptOfWriter);
    return { own, attempts, stepOf, ranks: own.map((_, row) => rank(idOf(row), timeOf(row))) };
  });

  private readonly numbers = remembered(async (runAndKey) => {
    const [run, key] = JSON.parse(runAndKey);
    const { rows: all, read, ranks } = await this.values(run, key);
    const [rows, values] = [new Uint32Array(all.length), new Float64Array(all.length)];
    const resumes: number[] = [];
    let count = 0;
    for (const row of all) {
      const value = asNumber(read(row));
      if (value === undefined) continue;
      if (ranks && count && ranks[row] !== ranks[rows[count - 1]]) resumes.push(count);
      rows[count] = row;
      values[count++] = value;
    }
    return { rows: rows.subarray(0, count), values: values.subarray(0, count), resumes };
  });

  private async values(run: string, key: string) {
    const [facts, read] = await Promise.all([
      this.facts(run),
      this.table.reader(key, this.rowsByRun.get(run) ?? new Uint32Array()),
    ]);
    const { own, attempts, stepOf, ranks } = facts;
    const rows: number[] = [];
    for (let row = 0; row < own.length; row++) if (read(row) !== null) rows.push(row);
    const shown = ranks ? shownRows(rows, attempts, stepOf, (row) => ranks[row]) : rows;
    return { ...facts, rows: shown, read };
  }

  private async axis(run: string, x: Question["x"]): Promise<OfRow | null> {
    const { own, stepOf } = await this.facts(run);
    if (x === "step") return stepOf;
    if (x === "time") {
      const timeOf = await this.table.column("timestamp", own);
      return (row) => seconds(String(timeOf(row)));
    }
    const { rows, values } = await this.numbers(JSON.stringify([run, x[0]]));
    const order = [...rows.keys()].sort((a, b) => stepOf(rows[a]) - stepOf(rows[b]));
    const steps = order.map((place) => stepOf(rows[place]));
    const latest: OfRow = (row) => values[order[countUpTo(steps, stepOf(row)) - 1]] ?? Number.NaN;
    return rows.length ? latest : null;
  }
}
