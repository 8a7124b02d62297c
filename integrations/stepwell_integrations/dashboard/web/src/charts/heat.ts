// Paints curves as rows of colour. Where several values share a pixel, the most unusual shows.

import type { Anomaly, Curve } from "../data/model";
import { shortened } from "./labels";
import type { Spot } from "./Plot";
import { leftOf, type Sheet } from "./painting";
import type { Scale, Tick } from "./scale";

export interface Row {
  key: string;
  curve: Curve;
  anomaly?: Anomaly;
  /** For each point, from -1 to 1, or `FAULT`. */
  heat: Float64Array;
}

export const SCALE =
  "Red is up to 8 times a key's early size, blue down to an eighth, and purple is NaN or infinite.";

const [FAULT, DOUBLINGS] = [2, 3];
const LABEL = innerWidth > 800 ? 30 : 20; // letters
const [RED, BLUE, PURPLE] = [
  [229, 72, 50],
  [59, 130, 246],
  [170, 60, 220],
];

/** A key's early size is the median of its first quarter. */
export function rowOf(key: string, curve: Curve, anomaly?: Anomaly): Row {
  const isEarly = (mean: number, at: number) =>
    Number.isFinite(mean) && curve.place[at] <= curve.total / 4;
  const early = curve.mean.filter(isEarly).map(Math.abs).sort();
  const usual = early[early.length >> 1];
  const heat = curve.value.map((value) => {
    const share = Math.log2(Math.abs(value) / usual) / DOUBLINGS || 0;
    return Number.isFinite(value) ? Math.min(Math.max(share, -1), 1) : FAULT;
  });
  return { key, curve, anomaly, heat };
}

const [TALL_SHARE, MOST_TALL] = [1 / 20, 8];

/**
 * Where each row starts, as a share of the height from the top, and where the last one ends.
 * The first that went wrong are tall enough to see and to name among thousands.
 */
function edgesOf(rows: Row[]): number[] {
  const odd = rows.slice(0, MOST_TALL).filter((row) => row.anomaly).length;
  const tall = rows.length * TALL_SHARE > 1 ? odd : 0;
  const rest = (1 - tall * TALL_SHARE) / (rows.length - tall || 1);
  const edge = (at: number) => Math.min(at, tall) * TALL_SHARE + Math.max(at - tall, 0) * rest;
  return Array.from({ length: rows.length + 1 }, (_, at) => edge(at));
}

/** Each row's first line of pixels, and the line after its last. Thin rows share one. */
function linesOf(sheet: Sheet, rows: Row[]): [number, number][] {
  const height = Math.floor(sheet.height);
  const edges = edgesOf(rows).map((edge) => Math.round(edge * height));
  return rows.map((_, at) => {
    const first = Math.min(edges[at], height - 1);
    return [first, Math.max(edges[at + 1], first + 1)];
  });
}

/** The first row is at the top. As many are named as there is room for. */
export function rowScale(rows: Row[]): Scale {
  const edges = edgesOf(rows);
  const names = shortened(
    rows.map(({ key }) => key),
    LABEL,
  ).map((name) => (name.length > LABEL ? `…${name.slice(1 - LABEL)}` : name));
  return {
    range: [1, 0],
    log: false,
    share: (value) => 1 - value,
    value: (share) => 1 - share,
    ticks(most) {
      const [ticks, gap]: [Tick[], number] = [[], 0.999 / Math.max(2 * most, 1)];
      for (const [at, name] of names.entries()) {
        const middle = (edges[at] + edges[at + 1]) / 2;
        if (middle - (ticks.at(-1)?.[0] ?? -1) >= gap) ticks.push([middle, name]);
      }
      return ticks;
    },
  };
}

/** Each point reaches halfway to its neighbours. */
export function paintRows(sheet: Sheet, rows: Row[]): void {
  const [width, height] = [Math.ceil(sheet.width), Math.floor(sheet.height)];
  if (width < 1 || height < 1) return;
  const [cells, lines] = [new Float32Array(width * height), linesOf(sheet, rows)];
  for (const [index, { curve, heat }] of rows.entries()) {
    const [start, end] = lines[index].map((line) => line * width);
    const lefts = curve.x.map((x) => leftOf(sheet, x));
    heat.forEach((value, at) => {
      const from = Math.floor(((lefts[at - 1] ?? lefts[at]) + lefts[at]) / 2);
      const to = Math.max(Math.floor(((lefts[at + 1] ?? lefts[at]) + lefts[at]) / 2), from + 1);
      for (let cell = start + Math.max(from, 0); cell < start + Math.min(to, width); cell++) {
        if (Math.abs(value) > Math.abs(cells[cell])) cells[cell] = value;
      }
    });
    for (let line = start + width; line < end; line += width) {
      cells.copyWithin(line, start, start + width);
    }
  }
  const image = new ImageData(width, height);
  cells.forEach((value, at) => {
    image.data.set(value === FAULT ? PURPLE : value > 0 ? RED : BLUE, 4 * at);
    image.data[4 * at + 3] = 255 * Math.abs(value);
  });
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  sheet.pen.imageSmoothingEnabled = false;
  sheet.pen.drawImage(canvas, 0, 0, sheet.width, sheet.height);
}

/** Of the rows that share the pointer's pixel, the one whose nearest point is the most unusual. */
export function nearestIn(sheet: Sheet, rows: Row[], spot: Spot) {
  const [height, lines] = [Math.floor(sheet.height), linesOf(sheet, rows)];
  const line = Math.min(Math.max(Math.floor((1 - (spot.y ?? 1)) * height), 0), height - 1);
  const under = rows.filter((_, at) => lines[at][0] <= line && line < lines[at][1]);
  const step = sheet.x.value(spot.x);
  const points = under.map((row) => {
    const away = row.curve.x.map((x) => Math.abs(x - step));
    return { row, at: away.indexOf(away.reduce((a, b) => Math.min(a, b))) };
  });
  return points.sort((a, b) => Math.abs(b.row.heat[b.at]) - Math.abs(a.row.heat[a.at])).at(0);
}
