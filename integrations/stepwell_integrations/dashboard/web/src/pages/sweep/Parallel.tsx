// Parallel coordinates: a line for each run, across its settings to its result.

import { useRef, useState } from "preact/hooks";
import { groupBy } from "../../data/values";
import { useSize } from "../../parts/hooks";
import { highlighted } from "../../state/selection";
import { type Axis, type Drawing, rangeOn, setRange, shortened } from "./axes";
import { pointing } from "./pointing";

const [HEIGHT, TOP, BOTTOM, SIDE, LEAST_GAP] = [330, 52, 42, 76, 58];
const LENGTH = HEIGHT - TOP - BOTTOM;

const yOf = (place: number) => TOP + (1 - place) * LENGTH;

/** Runs that share a step of an axis pass it side by side, or one line would hide the others. */
function fannedOut(axis: Axis, result: Axis): string[] {
  const order = [...axis.places.keys()].sort((a, b) => result.places[b] - result.places[a]);
  const room = Math.min(axis.step * LENGTH * 0.4, 28);
  const heights: string[] = [];
  for (const [place, runs] of groupBy(order, (run) => axis.places[run])) {
    const apart = Math.min(room / runs.length, 3);
    runs.forEach((run, at) => {
      heights[run] = (yOf(place) + (at - (runs.length - 1) / 2) * apart).toFixed(1);
    });
  }
  return heights;
}

export function Parallel({ axes, ...drawing }: Drawing & { axes: Axis[] }) {
  const { runs, colours, kept } = drawing;
  const box = useRef<HTMLDivElement>(null);
  const [room] = useSize(box);
  const side = Math.min(SIDE, room / 7);
  const width = Math.max(room, 2 * side + LEAST_GAP * (axes.length - 1));
  const gap = (width - 2 * side) / Math.max(axes.length - 1, 1);
  const heights = axes.map((axis) => fannedOut(axis, axes[axes.length - 1]));
  const pathOf = (run: number) =>
    heights
      .map((ys, at) => {
        const [x, bend] = [side + at * gap, side + (at - 0.5) * gap].map(Math.round);
        const end = `${x} ${ys[run]}`;
        return at ? `C${bend} ${heights[at - 1][run]} ${bend} ${ys[run]} ${end}` : `M${end}`;
      })
      .join("");
  return (
    <div class="parallel" ref={box}>
      <svg width={width} height={HEIGHT} role="img" aria-label="Parallel coordinates">
        <g class={runs.length > 200 ? "lines many" : "lines"} {...pointing(runs)}>
          {runs.map((run, at) => (
            <path
              key={run.id}
              d={pathOf(at)}
              stroke={colours[at]}
              class={kept[at] ? undefined : "left-out"}
              data-run={at}
            />
          ))}
        </g>
        <Pointed {...drawing} pathOf={pathOf} />
        {axes.map((axis, at) => (
          <Upright key={axis.id} axis={axis} runs={runs} x={side + at * gap} room={gap} />
        ))}
      </svg>
    </div>
  );
}

function Pointed({ runs, colours, pathOf }: Drawing & { pathOf(run: number): string }) {
  const at = runs.findIndex((run) => run.id === highlighted.value[0]);
  return at < 0 ? null : <path class="pointed" d={pathOf(at)} stroke={colours[at]} />;
}

function Upright({ axis, runs, x, room }: Pick<Drawing, "runs"> & Placed) {
  const [dragged, setDragged] = useState<[number, number] | null>(null);
  const ends = dragged ?? rangeOn(axis, runs);
  const placeOf = ({ clientY, currentTarget }: PointerEvent) => {
    const { top } = (currentTarget as SVGElement).ownerSVGElement?.getBoundingClientRect() ?? {};
    return 1 - (clientY - (top ?? 0) - TOP) / LENGTH;
  };
  const margin = dragged ? 0 : 5;
  return (
    <g class="axis" transform={`translate(${x})`}>
      <text class="name" y={22}>
        <title>{axis.label}</title>
        {shortened(axis.label, Math.floor(Math.min(room + 10, 2 * SIDE) / 7))}
      </text>
      <text class="kind" y={37}>
        {[axis.kind, axis.log && "log"].filter(Boolean).join(", ")}
      </text>
      <line y1={TOP} y2={TOP + LENGTH} />
      {axis.ticks.map(([place, label]) => (
        <g key={place} transform={`translate(0 ${yOf(place)})`}>
          <line x1={-4} />
          <text class="tick" x={-8} dy="0.32em">
            {shortened(label, 11)}
          </text>
        </g>
      ))}
      {ends && (
        <rect
          class="range"
          x={-6}
          width={12}
          rx={3}
          y={yOf(Math.max(...ends)) - margin}
          height={Math.abs(ends[1] - ends[0]) * LENGTH + 2 * margin}
        />
      )}
      <rect
        class="handle"
        data-axis={axis.id}
        x={-14}
        width={28}
        y={TOP - 10}
        height={HEIGHT - TOP}
        onPointerDown={(event) => {
          event.currentTarget.setPointerCapture(event.pointerId);
          setDragged([placeOf(event), placeOf(event)]);
        }}
        onPointerMove={(event) => dragged && setDragged([dragged[0], placeOf(event)])}
        onPointerUp={(event) => {
          if (dragged) setRange(axis, runs, dragged[0], placeOf(event));
          setDragged(null);
        }}
        onPointerCancel={() => setDragged(null)}
      />
    </g>
  );
}

interface Placed {
  axis: Axis;
  x: number;
  room: number;
}
