// Curves for the charts. Each is fetched once, in outline; after that only its new values are,
// and the detail of a zoom.

import { effect } from "@preact/signals";
import type { Curve, Question, Wanted } from "../data/model";
import { countUpTo, groupBy, isExpression } from "../data/values";
import { markOf, type Run, source } from "./project";

export type Range = [low: number, high: number];
export type Outline = Question & { points: number };

interface Held {
  mark: string;
  points: number;
  curve: Promise<Curve | null>;
  details?: Map<string, Promise<Curve | null>>;
}

const MOST_POINTS_HELD = 6_000_000;
const MOST_SPANS = 8;
const COLUMNS = ["place", "x", "step", "value", "mean"] as const;

const cache = new Map<string, Held>(); // the least recently used first
let pointsHeld = 0;

effect(() => {
  source.value;
  cache.clear();
  pointsHeld = 0;
});

/** A log axis widens the start of a curve, so with `logX` that comes in ever finer detail. */
export async function curveOf(
  run: Run,
  key: string,
  question: Outline,
  zoom: Range | undefined,
  logX: boolean,
) {
  const held = current(run, key, question);
  let curve = await held.curve;
  if (!curve || curve.x.length === curve.total) return curve;
  const [earlier, details, { resumes }] = [held.details, new Map(), curve];
  held.details = details;
  const detailOf = ([start, stop]: Range): Promise<Curve | null> => {
    const slice = `${start}:${stop}:${resumes}`;
    const detail =
      details.get(slice) ?? earlier?.get(slice) ?? stretch([run.id, key, start, stop], question);
    details.set(slice, detail);
    detail.catch(() => details.delete(slice));
    return detail;
  };
  // Each detail shows more exactly where the range lies, until it can get no finer.
  let spans: Range[] = [[0, curve.total]];
  for (let size = Number.POSITIVE_INFINITY; zoom && size > question.points; ) {
    const narrower = spansOf(curve, zoom);
    const wider = size;
    size = narrower.reduce((sum, [start, stop]) => sum + stop - start, 0);
    if (size > wider * 0.7 && size > question.points) break;
    spans = narrower;
    curve = (await Promise.all(spans.map(detailOf))).reduce(refined, curve);
  }
  const starts = logX && spans.length ? startsOf(spans[0], question.points) : [];
  return (await Promise.all(starts.map(detailOf))).reduce(refined, curve);
}

/** Ever shorter slices from the start. Their ends stay put while a run grows. */
function startsOf([start, stop]: Range, points: number): Range[] {
  const slices: Range[] = [];
  for (let size = stop - start; size > points; size >>= 4) {
    slices.push([start, start + 2 ** Math.floor(Math.log2(size >> 3))]);
  }
  return slices;
}

/** The curve with the detail in place of its own points there. */
function refined(curve: Curve, detail: Curve | null): Curve {
  if (!detail?.place.length) return curve;
  const [before, upTo] = [detail.place[0], detail.place[detail.place.length - 1]].map((place) =>
    countUpTo(curve.place, place),
  );
  return joined(curve, [curve, 0, before], [detail, 1], [curve, upTo]);
}

function current(run: Run, key: string, question: Outline): Held {
  const id = JSON.stringify([run.id, key, question.x, question.system]);
  const mark = markOf(run, question.system);
  let held = forget(id);
  if (!held || held.points < question.points) {
    held = { mark, points: question.points, curve: stretch([run.id, key, 0, null], question) };
  } else if (held.mark !== mark) {
    const same = { ...question, points: held.points };
    held = { ...held, mark, curve: held.curve.then((old) => extended(old, run.id, key, same)) };
  }
  held.curve.catch(() => forget(id));
  cache.set(id, held);
  pointsHeld += held.points;
  for (const oldest of cache.keys()) {
    if (pointsHeld <= MOST_POINTS_HELD) break;
    forget(oldest);
  }
  return held;
}

function forget(id: string): Held | undefined {
  const held = cache.get(id);
  cache.delete(id);
  pointsHeld -= held?.points ?? 0;
  return held;
}

/** The tail overlaps by one point. If that has moved, a resume has replaced earlier values. */
async function extended(old: Curve | null, run: string, key: string, question: Outline) {
  if (old && old.x.length < 2 * question.points) {
    const tail = await stretch([run, key, old.total - 1, null], question);
    const joins = (["x", "value"] as const).every((c) => Object.is(tail?.[c][0], old[c].at(-1)));
    if (tail && joins && String(tail.resumes) === String(old.resumes)) {
      return tail.total === old.total ? old : joined(tail, [old, 0], [tail, 1]);
    }
  }
  return stretch([run, key, 0, null], question);
}

/** The slices of values that hold every segment that reaches into the range. x may go back. */
function spansOf({ x, place }: Curve, [low, high]: Range): Range[] {
  const spans: Range[] = [];
  for (let at = 1; at < x.length; at++) {
    if (!(Math.max(x[at - 1], x[at]) >= low && Math.min(x[at - 1], x[at]) <= high)) continue;
    const last = spans.at(-1);
    if (last && last[1] > place[at - 1]) last[1] = place[at] + 1;
    else spans.push([place[at - 1], place[at] + 1]);
  }
  return spans.length > MOST_SPANS ? [[spans[0][0], spans[spans.length - 1][1]]] : spans;
}

function joined(like: Curve, ...parts: [Curve, start: number, stop?: number][]): Curve {
  const whole = { ...like };
  for (const name of COLUMNS) {
    const pieces = parts.map(([curve, start, stop]) => curve[name].subarray(start, stop));
    whole[name] = new Float64Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
    let offset = 0;
    for (const piece of pieces) {
      whole[name].set(piece, offset);
      offset += piece.length;
    }
  }
  return whole;
}

interface Waiting {
  wanted: Wanted;
  question: Question;
  resolve(curve: Curve | null): void;
  reject(error: unknown): void;
}

const waiting: Waiting[] = [];

/** What all the charts ask for at one time goes out as one request. */
function stretch(wanted: Wanted, question: Question): Promise<Curve | null> {
  if (!waiting.length) setTimeout(send);
  return new Promise((resolve, reject) => waiting.push({ wanted, question, resolve, reject }));
}

function send(): void {
  // An expression goes alone, so that a mistake in it spoils no other chart.
  const batchOf = ({ question, wanted: [, key] }: Waiting) =>
    JSON.stringify([question, isExpression(key) && key]);
  for (const batch of groupBy(waiting.splice(0), batchOf).values()) {
    const wanted = batch.map((each) => each.wanted);
    source
      .peek()
      .curves(wanted, batch[0].question)
      .then((curves) => batch.map((each, index) => each.resolve(curves[index])))
      .catch((error) => batch.map((each) => each.reject(error)));
  }
}
