// Curves and logged values, from an export's table of metrics or of system metrics.

import type { Curve, Json, Logged, Question, Wanted } from "../model";
import { asNumber, countUpTo, fieldsOf, groupBy, listOf, remembered, seconds } from "../values";
import { type Attempt, canHideRows, ranker, shownRows } from "./attempts";
import { plain, type WideTable } from "./parquet";
import { evenly, means, outline } from "./thinning";

export interface Resumes {
  /** By run, oldest first. */
  attempts: Map<string, Attempt[]>;
  attemptOfWriter: Map<string, string>;
}

type OfRow = (row: number) => number;

export class History {
  private readonly ranks = new Map<number, number>();

  /** System metrics have no steps, and no attempt hides them. */
  static async open(table: WideTable, resumes: Resumes | null): Promise<History> {
    const [runs, steps] = await Promise.all([
      table.column("run_id"),
      resumes && table.column("step"),
    ]);
    const rowsByRun = groupBy(runs.keys(), (row) => runs[row]);
    return new History(table, resumes, rowsByRun, (row) => (steps ? Number(steps[row]) : row));
  }

  private constructor(
    private readonly table: WideTable,
    private readonly resumes: Resumes | null,
    private readonly rowsByRun: Map<unknown, number[]>,
    private readonly stepOf: OfRow,
  ) {}

  async logged(run: string, key: string, step: number | null): Promise<Logged[]> {
    const { rows, read } = await this.values(run, key);
    return rows
      .filter((row) => step === null || this.stepOf(row) === step)
      .map((row) => ({ step: this.stepOf(row), value: plain(read(row)) as Json }));
  }

  async histograms(run: string, key: string, steps: number[] | null, most: number | null) {
    const { rows, read } = await this.values(run, key);
    const inside = rows.filter(
      (row) => !steps || (this.stepOf(row) >= steps[0] && this.stepOf(row) <= steps[1]),
    );
    return evenly(inside, most ?? inside.length).flatMap((row) => {
      const { bins, values } = fieldsOf(plain(read(row)));
      const [edges, counts] = [bins, values].map((list) => listOf(list).map(Number));
      return bins ? [{ step: this.stepOf(row), edges, counts }] : [];
    });
  }

  async curve([run, key, start, stop]: Wanted, question: Question): Promise<Curve | null> {
    const [{ rows, values }, xOf] = await Promise.all([
      this.numbers(JSON.stringify([run, key])),
      this.axis(run, question.x),
    ]);
    if (!rows.length || !xOf) return null;
    const end = Math.min(stop ?? rows.length, rows.length);
    const resumes = this.ranks.has(rows[0]) ? this.changesOfAttempt(rows) : [];
    const kept = outline(values, start, end, question.points ?? Number.POSITIVE_INFINITY);
    const marked = resumes.filter((place) => place >= start && place < end);
    const place = Float64Array.from(new Set([...kept, ...marked])).sort();
    return {
      total: rows.length,
      resumes,
      place,
      x: place.map((at) => xOf(rows[at])),
      step: place.map((at) => this.stepOf(rows[at])),
      value: place.map((at) => values[at]),
      mean: means(values, place),
    };
  }

  private changesOfAttempt(rows: number[]): number[] {
    const rank = (place: number) => this.ranks.get(rows[place]);
    return [...rows.keys()].filter((place) => place > 0 && rank(place) !== rank(place - 1));
  }

  private readonly numbers = remembered(async (runAndKey) => {
    const [run, key] = JSON.parse(runAndKey);
    const found = await this.values(run, key);
    const rows = found.rows.filter((row) => asNumber(found.read(row)) !== undefined);
    return { rows, values: new Float64Array(rows.map((row) => Number(found.read(row)))) };
  });

  private async values(run: string, key: string) {
    const read = await this.table.reader(key);
    const rows = (this.rowsByRun.get(run) ?? []).filter((row) => read(row) !== null);
    const attempts = this.resumes?.attempts.get(run) ?? [];
    if (!this.resumes || !canHideRows(attempts)) return { rows, read };
    const [ids, times] = await Promise.all(["log_id", "timestamp"].map(this.table.column));
    const rank = ranker(attempts, this.resumes.attemptOfWriter);
    for (const row of rows) {
      if (!this.ranks.has(row)) this.ranks.set(row, rank(ids[row], times[row]));
    }
    return {
      rows: shownRows(rows, attempts, this.stepOf, (row) => this.ranks.get(row) ?? 0),
      read,
    };
  }

  private async axis(run: string, x: Question["x"]): Promise<OfRow | null> {
    if (x === "step") return this.stepOf;
    if (x === "time") {
      const times = await this.table.column("timestamp");
      return (row) => seconds(String(times[row]));
    }
    const { rows, values } = await this.numbers(JSON.stringify([run, x[0]]));
    const order = [...rows.keys()].sort((a, b) => this.stepOf(rows[a]) - this.stepOf(rows[b]));
    const steps = order.map((place) => this.stepOf(rows[place]));
    const latest: OfRow = (row) =>
      values[order[countUpTo(steps, this.stepOf(row)) - 1]] ?? Number.NaN;
    return rows.length ? latest : null;
  }
}
