import { useRef } from "preact/hooks";
import { useSize } from "../../parts/hooks";
import { highlighted } from "../../state/selection";
import { type Axis, type Drawing, shortened } from "./axes";
import { pointing } from "./pointing";
import { NOWHERE } from "./scale";

const [HEIGHT, TOP, BOTTOM, LEFT, RIGHT, INSET] = [340, 6, 34, 64, 26, 12];

/** From a place on an axis to pixels, with room for the runs that have no value. */
function spanning(axis: Axis, start: number, end: number) {
  const first = axis.places.includes(NOWHERE) ? NOWHERE : 0;
  return (place: number) => start + ((place - first) / (1 - first)) * (end - start);
}

export function Scatter({ x, y, runs, colours, kept }: Drawing & { x: Axis; y: Axis }) {
  const box = useRef<HTMLDivElement>(null);
  const [width] = useSize(box);
  const xOf = spanning(x, LEFT + INSET, width - RIGHT - INSET);
  const yOf = spanning(y, HEIGHT - BOTTOM - INSET, TOP + INSET);
  const centre = (at: number) => ({ cx: xOf(x.places[at]), cy: yOf(y.places[at]) });
  return (
    <div class="scatter" ref={box}>
      <svg width="100%" height={HEIGHT} role="img" aria-label={`${y.label} against ${x.label}`}>
        {y.ticks.map(([place, label]) => (
          <g key={place} transform={`translate(0 ${yOf(place)})`}>
            <line x1={LEFT} x2={width - RIGHT} />
            <text class="tick" x={LEFT - 8} dy="0.32em">
              {shortened(label, 9)}
            </text>
          </g>
        ))}
        {x.ticks.map(([place, label]) => (
          <g key={place} transform={`translate(${xOf(place)})`}>
            <line y1={TOP} y2={HEIGHT - BOTTOM} />
            <text y={HEIGHT - BOTTOM + 17}>
              {shortened(label, Math.max(Math.floor(width / x.ticks.length / 8), 6))}
            </text>
          </g>
        ))}
        <g class="dots" {...pointing(runs)}>
          {runs.map((run, at) => (
            <circle
              key={run.id}
              {...centre(at)}
              r={runs.length > 200 ? 3 : 5.5}
              fill={colours[at]}
              class={kept[at] ? undefined : "left-out"}
              data-run={at}
            />
          ))}
        </g>
        <Ring runs={runs} centre={centre} />
      </svg>
    </div>
  );
}

function Ring({ runs, centre }: Pick<Drawing, "runs"> & { centre(at: number): object }) {
  const at = runs.findIndex((run) => run.id === highlighted.value[0]);
  return at < 0 ? null : <circle class="pointed" {...centre(at)} r={9} />;
}
