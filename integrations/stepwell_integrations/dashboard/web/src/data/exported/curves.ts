// An export's curves. Python has decided which values each has, so they are only cut and thinned.

import type { Alignment, Curve, Question, Wanted } from "../model";
import { isExpression, own, remembered } from "../values";
import { gridOf, memberOf, sampled } from "./alignment";
import { heldPlaces } from "./held";
import type { Address, Pack } from "./pack";
import { means, outline } from "./thinning";

/** Its runs, and then each of `COLUMNS`. */
type Block = Address[];
type Entry = [run: string, total: number, resumes: number[], branches: number[]];

const COLUMNS = ["value", "step", "time", "row"] as const;

interface Stored extends Pick<Curve, "total" | "resumes" | "branches"> {
  column(name: (typeof COLUMNS)[number]): Promise<Float64Array>;
}

export class Curves {
  constructor(
    private readonly pack: Pack,
    private readonly index: () => Promise<Record<string, Block[]>>,
  ) {}

  async stretch([run, key, start, stop]: Wanted, question: Question): Promise<Curve | null> {
    const whole = await this.whole(run, key, question.x);
    if (!whole) return null;
    const { total, resumes, branches, x, step, value } = whole;
    const end = Math.min(stop ?? total, total);
    const kept = outline(value, start, end, question.points ?? Number.POSITIVE_INFINITY);
    const marked = [...resumes, ...branches].filter((place) => place >= start && place < end);
    const place = new Float64Array(
      marked.length ? [...new Set([...kept, ...marked])] : kept,
    ).sort();
    const pick = (column: Float64Array) => place.map((at) => column[at]);
    const columns = { x: pick(x), step: pick(step), value: pick(value), mean: means(value, place) };
    return { total, resumes, branches, place, ...columns };
  }

  async aligned({ groups, key, x, points, zoom, log }: Alignment): Promise<(Curve | null)[]> {
    const read = async ([run, origin]: [string, number]) => {
      const whole = await this.whole(run, key, x);
      const member =
        whole &&
        memberOf(
          whole.x.map((each) => each - origin),
          whole.value,
        );
      return member?.x.length ? member : null;
    };
    const all = await Promise.all(groups.map((group) => Promise.all(group.map(read))));
    return all.flatMap((members) => {
      const grid = gridOf(
        members.filter((each) => !!each),
        points,
        zoom,
        log,
      );
      return members.map((member) => {
        if (!member) return null;
        const columns = sampled(member, grid);
        return { total: member.x.length, resumes: [], branches: [], step: columns.x, ...columns };
      });
    });
  }

  private async whole(run: string, key: string, axis: Question["x"]) {
    const stored = (await this.runsOf(key)).get(run);
    if (!stored) return null;
    const [value, step, x] = await Promise.all([
      stored.column("value"),
      stored.column("step"),
      typeof axis === "string" ? stored.column(axis) : this.metricAt(stored, run, axis[0]),
    ]);
    return x && { ...stored, value, step, x };
  }

  private async metricAt(stored: Stored, run: string, key: string): Promise<Float64Array | null> {
    const metric = (await this.runsOf(key)).get(run);
    if (!metric) return null;
    const [values, ...where] = await Promise.all([
      metric.column("value"),
      metric.column("step"),
      metric.column("row"),
      stored.column("step"),
      stored.column("row"),
    ]);
    return heldPlaces(...where).map((place) => values[place] ?? Number.NaN);
  }

  private readonly runsOf = remembered(async (key) => {
    const blocks = own(await this.index(), key);
    if (!blocks && isExpression(key)) {
      throw new Error("An export draws an expression only if `define_metric` has named it.");
    }
    const found = new Map<string, Stored>();
    const list = async ([runs, ...columns]: Block) => {
      let end = 0;
      for (const [run, total, resumes, branches] of await this.pack.document<Entry[]>(runs)) {
        const start = end;
        end += total;
        const column: Stored["column"] = async (name) =>
          (await this.pack.doubles(columns[COLUMNS.indexOf(name)])).subarray(start, start + total);
        found.set(run, { total, resumes, branches, column });
      }
    };
    await Promise.all((blocks ?? []).map(list));
    return found;
  });
}
