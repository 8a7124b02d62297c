// What a chart of lines shows at the pointer: the values around the nearest line, in order.

import { formatCount, formatNumber } from "../parts/format";
import { digitsToTell } from "../parts/numbers";
import { inks } from "../state/theme";
import { shortened } from "./labels";
import type { Line, Stroke } from "./lines";
import type { Spot } from "./Plot";
import { leftOf, MARK_SHAPES, paintLines, type Sheet, topOf } from "./painting";
import { formatIn } from "./scale";
import type { Axis } from "./view";

export const DIGITS = 7;
const ROWS = 11;
const MARKS = 4;
const REACH = 8; // pixels

interface Reading {
  line: Line;
  at: number;
  left: number;
  /** From the pointer. */
  distance: number;
}

/** The nearest point along x. Of several as near, the one at the pointer's height, such as a spike. */
function readingOf(sheet: Sheet, line: Line, spot: Spot): Reading[] {
  const pointer = spot.x * sheet.width;
  const rise = (at: number) =>
    spot.y === undefined ? 0 : Math.abs(topOf(sheet, line.y[at]) - (1 - spot.y) * sheet.height);
  let [best, least, before, after] = [-1, Number.POSITIVE_INFINITY, false, false];
  line.x.forEach((x, at) => {
    const offset = leftOf(sheet, x) - pointer;
    before ||= offset <= REACH;
    after ||= offset >= -REACH;
    const cost = Math.abs(offset) + (rise(at) < 180 ? rise(at) / 60 : 3);
    if (cost < least) [best, least] = [at, cost];
  });
  if (!before || !after) return []; // the run had not begun, or had ended
  const left = leftOf(sheet, line.x[best]);
  const distance = Math.hypot(left - pointer, rise(best));
  return [{ line, at: best, left, distance: Number.isNaN(distance) ? 1e9 : distance }];
}

/** Reads another line at the same x, if it has a point there. */
function beside(nearest: Reading, reading: Reading): Reading {
  const at = reading.line.x.lastIndexOf(nearest.line.x[nearest.at]);
  return at < 0 || reading === nearest ? reading : { ...reading, at, left: nearest.left };
}

export function readout(sheet: Sheet, lines: Line[], spot: Spot, axis: Axis) {
  const order = ({ line, at }: Reading) =>
    Number.isNaN(line.y[at]) ? Number.MAX_VALUE : line.y[at];
  const near = lines.flatMap((line) => (line.level ? [] : readingOf(sheet, line, spot)));
  if (!near.length) return null;
  const nearest = near.reduce((a, b) => (b.distance < a.distance ? b : a));
  const readings = [
    ...near.map((reading) => beside(nearest, reading)),
    ...lines.flatMap((line) => (line.level ? [{ ...nearest, line, at: 0 }] : [])),
  ].sort((a, b) => order(b) - order(a));
  const middle = readings.indexOf(nearest) - (ROWS >> 1);
  const first = Math.max(Math.min(middle, readings.length - ROWS), 0);
  const listed = readings.slice(first, first + ROWS);
  const below = readings.length - first - listed.length;
  if (spot.y !== undefined && lines.length > 1) paintLines(sheet, [nearest.line], true);
  for (const reading of listed) paintPoint(sheet, reading, reading === nearest ? 4 : 3);
  const marks = lines.flatMap(({ marks, colour }) =>
    marks
      .filter((mark) => Math.abs(leftOf(sheet, mark.x) - spot.x * sheet.width) <= REACH)
      .map((mark) => ({ ...mark, colour })),
  );
  const where = ({ line, at }: Reading) => formatIn(axis.unit, line.x[at]);
  const isElsewhere = (reading: Reading) =>
    !reading.line.level && where(reading) !== where(nearest);
  const digits = digitsToTell(
    listed.map(({ line, at }) => line.y[at]),
    DIGITS,
  );
  const names = shortened(
    listed.map(({ line }) => line.label),
    32,
  );
  return (
    <>
      <header>
        {axis.label} <b>{where(nearest)}</b>
      </header>
      {first > 0 && <p class="muted">{formatCount(first)} higher</p>}
      {listed.map((reading, index) => (
        <p key={index} class={reading === nearest ? "nearest" : undefined}>
          <Swatch stroke={reading.line} />
          <span>{names[index]}</span>
          {isElsewhere(reading) && (
            <small>
              at {axis.x === "step" && "step "}
              {where(reading)}
            </small>
          )}
          <Detail {...reading} />
          <b>{formatNumber(reading.line.y[reading.at], digits)}</b>
        </p>
      ))}
      {below > 0 && <p class="muted">{formatCount(below)} lower</p>}
      {marks.slice(0, MARKS).map(({ kind, text, colour }, index) => (
        <p key={`mark ${index}`} class="mark">
          <svg viewBox="-7 -5 14 10" aria-hidden="true">
            <path d={MARK_SHAPES[kind]} fill={colour} />
          </svg>
          <span>{text}</span>
        </p>
      ))}
    </>
  );
}

function Detail({ line: { raw, band, note }, at }: Reading) {
  const edges = band?.map((edge) => edge[at]) ?? [];
  const digits = digitsToTell(edges, 3);
  const details = [
    note?.(at),
    raw && `raw ${formatNumber(raw[at], DIGITS)}`,
    edges[1] - edges[0] > 1e-12 * Math.abs(edges[0]) &&
      edges.map((edge) => formatNumber(edge, digits)).join(" to "),
  ].filter(Boolean);
  return details.length ? <small>{details.join(", ")}</small> : null;
}

function paintPoint(sheet: Sheet, { line, at, left }: Reading, radius: number): void {
  const { pen } = sheet;
  pen.beginPath();
  pen.arc(left, topOf(sheet, line.y[at]), radius, 0, 2 * Math.PI);
  pen.fillStyle = line.colour;
  pen.strokeStyle = inks.peek().surface;
  pen.lineWidth = 2.5;
  pen.stroke();
  pen.fill();
}

export const Swatch = ({ stroke: { colour, dash } }: { stroke: Stroke }) => (
  <svg viewBox="0 -5 14 10" aria-hidden="true">
    <path d="M0 0h14" stroke={colour} stroke-width={2.5} stroke-dasharray={dash.join(" ")} />
  </svg>
);
