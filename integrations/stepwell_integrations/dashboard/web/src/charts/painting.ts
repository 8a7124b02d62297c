// Draws lines, bands and marks. x may go back, and a value without a place leaves a gap.

import { inks } from "../state/theme";
import type { Line, Mark } from "./lines";
import type { Scale } from "./scale";

/** The area inside the axes. The pen's units are CSS pixels from its top left corner. */
export interface Sheet {
  pen: CanvasRenderingContext2D;
  width: number;
  height: number;
  x: Scale;
  y: Scale;
}

const FAR = 1e5; // a canvas drops a path with coordinates much larger
const near = (pixels: number) => Math.min(Math.max(pixels, -FAR), FAR);
export const leftOf = (sheet: Sheet, value: number) => near(sheet.x.share(value) * sheet.width);
export const topOf = (sheet: Sheet, value: number) =>
  near((1 - sheet.y.share(value)) * sheet.height);

export function paintLines(sheet: Sheet, lines: Line[], bold = false): void {
  const { pen, width, height } = sheet;
  const oldestFirst = lines.toReversed();
  pen.save();
  pen.beginPath();
  pen.rect(-3, -1, width + 6, height + 2);
  pen.clip();
  for (const line of oldestFirst) {
    pen.fillStyle = pen.strokeStyle = line.colour;
    pen.globalAlpha = line.band ? 0.18 : Math.max(0.25 / Math.sqrt(lines.length), 0.1);
    if (line.band) paintBand(sheet, line.x, line.band);
    if (line.raw) paintCurve(sheet, line.x, line.raw, 1);
  }
  for (const line of oldestFirst) {
    pen.fillStyle = pen.strokeStyle = line.colour;
    pen.setLineDash(line.dash);
    // A thin line also draws many times faster.
    const crowded = lines.length > 40 || (!line.raw && !line.band && line.x.length > width);
    pen.globalAlpha = crowded && !bold ? 0.85 : 1;
    paintCurve(sheet, line.x, line.y, (crowded ? 1 : 1.5) + (bold ? 0.75 : 0));
  }
  pen.restore();
  for (const line of oldestFirst) paintMarks(sheet, line);
}

function paintCurve(sheet: Sheet, xs: Float64Array, ys: Float64Array, thickness: number): void {
  const { pen, width } = sheet;
  const [lefts, tops] = [new Float64Array(xs.length), new Float64Array(xs.length)];
  let inView = 0;
  const side = (at: number) => (lefts[at] < -3 ? -1 : lefts[at] > width + 3 ? 1 : 0);
  for (let at = 0; at < xs.length; at++) {
    lefts[at] = leftOf(sheet, xs[at]);
    tops[at] = Number.isNaN(lefts[at]) ? Number.NaN : topOf(sheet, ys[at]);
    if (!side(at)) inView++;
  }
  const isGap = (at: number) => at < 0 || at >= tops.length || Number.isNaN(tops[at]);
  const ratio = devicePixelRatio; // slow to read
  const column = (at: number) => Math.floor(lefts[at] * ratio);
  const dots = new Path2D();
  let penAt = -1;
  pen.beginPath();
  for (let at = 0; at < tops.length; at++) {
    if (isGap(at)) continue;
    if (!side(at) && ((isGap(at - 1) && isGap(at + 1)) || inView * 28 < width)) {
      dots.moveTo(lefts[at], tops[at]);
      dots.arc(lefts[at], tops[at], thickness + 0.9, 0, 2 * Math.PI);
    }
    if (isGap(at - 1) || side(at) * side(at - 1) > 0) continue;
    if (penAt !== at - 1) pen.moveTo(lefts[at - 1], tops[at - 1]);
    pen.lineTo(lefts[at], tops[at]);
    // Of many points in one column of pixels, the extremes and the last draw the same.
    let [last, highest, lowest] = [at, tops[at], tops[at]];
    for (const own = column(at); !isGap(last + 1) && column(last + 1) === own; last++) {
      highest = Math.min(highest, tops[last + 1]);
      lowest = Math.max(lowest, tops[last + 1]);
    }
    if (last - at > 3) {
      for (const top of [highest, lowest, tops[last]]) pen.lineTo(lefts[last], top);
      at = last;
    }
    penAt = at;
  }
  pen.lineWidth = thickness;
  pen.lineJoin = "bevel";
  pen.stroke();
  pen.fill(dots);
}

function paintBand(sheet: Sheet, xs: Float64Array, [low, high]: NonNullable<Line["band"]>): void {
  const { pen, height } = sheet;
  let stretch: number[] = [];
  pen.beginPath();
  for (let at = 0; at <= xs.length; at++) {
    if (!Number.isNaN(leftOf(sheet, xs[at]) + topOf(sheet, high[at]))) {
      stretch.push(at);
      continue;
    }
    if (stretch.length) pen.moveTo(leftOf(sheet, xs[stretch[0]]), topOf(sheet, high[stretch[0]]));
    for (const each of stretch) pen.lineTo(leftOf(sheet, xs[each]), topOf(sheet, high[each]));
    for (const each of stretch.reverse()) {
      const bottom = topOf(sheet, low[each]); // on a log axis, a band may reach below zero
      pen.lineTo(leftOf(sheet, xs[each]), Number.isNaN(bottom) ? height : bottom);
    }
    stretch = [];
  }
  pen.fill();
}

/** Each is drawn around the origin. The hover shows the same shapes. */
export const MARK_SHAPES: Record<Mark["kind"], string> = {
  fault: "M-4-2.6l1.4-1.4L0-1.4 2.6-4 4-2.6 1.4 0 4 2.6 2.6 4 0 1.4-2.6 4-4 2.6-1.4 0z",
  resume: "M0-4.5L4.5 0 0 4.5-4.5 0z",
  fork: "M-4.5-4.5h2.4L0-1.4l2.1-3.1h2.4L1 .6v3.9h-2V.6z",
  alert: "M0-4.5L4.8 3.8h-9.6z",
};

function paintMarks(sheet: Sheet, { marks, colour }: Line): void {
  const { pen, width, height } = sheet;
  const taken = new Set<string>();
  for (const { kind, x } of marks) {
    const left = Math.round(leftOf(sheet, x));
    const spot = kind + Math.round(left / 6);
    if (!(left >= 0 && left <= width) || taken.has(spot)) continue;
    taken.add(spot);
    pen.save();
    pen.fillStyle = colour;
    if (kind !== "alert" && marks.length <= 20) {
      pen.globalAlpha = 0.55;
      for (let top = 4; top < height; top += 5) pen.fillRect(left - 0.5, top, 1, 2);
      pen.globalAlpha = 1;
    }
    pen.translate(left, kind === "alert" ? height - 4 : -2);
    const shape = new Path2D(MARK_SHAPES[kind]);
    pen.strokeStyle = inks.peek().surface;
    pen.lineWidth = 2;
    pen.stroke(shape);
    pen.fill(shape);
    pen.restore();
  }
}
