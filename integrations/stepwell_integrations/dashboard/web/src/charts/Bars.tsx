// For a metric that each run has one value of.

import { useRef } from "preact/hooks";
import { useFirst } from "../parts/controls";
import { formatNumber } from "../parts/format";
import { useSize } from "../parts/hooks";
import { digitsToTell } from "../parts/numbers";
import { distinctName } from "../parts/RunName";
import { goals } from "../state/project";
import { highlighted } from "../state/selection";
import { FONT, inks } from "../state/theme";
import { shortened } from "./labels";
import { extentOf, type Single, type Styling } from "./lines";
import { scaleOf } from "./scale";
import { meanOf } from "./spread";

interface Props extends Pick<Styling, "keys" | "groups"> {
  singles: Single[];
  log: boolean;
}

const ROW = 32;
const MARGIN = 14;

export function Bars({ singles, keys, groups, log }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const [width] = useSize(box);
  const all = keys.flatMap((key) => barsOf(singles, key, groups, keys.length > 1));
  const [bars, more] = useFirst(all, 100);
  const [low, high] = extentOf([Float64Array.from(all.flatMap((bar) => bar.values))], log);
  const scale = scaleOf(
    log ? [low / 2, high] : [Math.min(low, 0), Math.max(high, 0)],
    log,
    "number",
  );
  const leftOf = (value: number) => MARGIN + (scale.share(value) || 0) * (width - 2 * MARGIN);
  const { text, muted, grid } = inks.value;
  const digits = digitsToTell(bars.map(({ mean }) => mean));
  const names = shortened(
    bars.map(({ label }) => label),
    (width - 110) / 7,
  );
  const pointed = highlighted.value;
  return (
    <div class="bars" ref={box}>
      {width > 0 && (
        <svg
          width={width}
          height={bars.length * ROW + 4}
          font-size={12}
          font-family={FONT}
          role="img"
          aria-label={bars
            .map(({ label, mean }) => `${label}: ${formatNumber(mean, digits)}`)
            .join("; ")}
        >
          {bars.map(({ label, colour, runs, values, mean }, index) => (
            <g
              key={index}
              transform={`translate(0 ${index * ROW})`}
              opacity={!pointed.length || runs.some((run) => pointed.includes(run.id)) ? 1 : 0.3}
            >
              <title>{label}</title>
              <svg x={MARGIN} width={Math.max(width - 110, 0)} height={ROW} aria-hidden="true">
                <text y={15} fill={muted}>
                  {names[index]}
                </text>
              </svg>
              <text x={width - MARGIN} y={15} text-anchor="end" fill={text} font-weight={600}>
                {formatNumber(mean, digits)}
              </text>
              <rect x={MARGIN} y={21} width={width - 2 * MARGIN} height={7} rx={2} fill={grid} />
              {!Number.isNaN(scale.share(mean)) && (
                <rect
                  x={Math.min(leftOf(0), leftOf(mean))}
                  y={21}
                  width={Math.max(Math.abs(leftOf(mean) - leftOf(0)), 1)}
                  height={7}
                  rx={2}
                  fill={colour}
                />
              )}
              {values.length > 1 && (
                <path d={values.map((value) => `M${leftOf(value)} 19v11`).join("")} stroke={text} />
              )}
            </g>
          ))}
        </svg>
      )}
      {more}
    </div>
  );
}

/** The best first. A group's bar is its mean, with a tick for each run. */
function barsOf(singles: Single[], key: string, groups: Props["groups"], named: boolean) {
  const byRun = new Map(singles.filter((each) => each.key === key).map((s) => [s.run, s.value]));
  const runs = [...byRun.keys()];
  const sets =
    groups?.(runs) ??
    runs.map((run) => ({ label: distinctName(run), colour: run.colour, runs: [run] }));
  const rank = (mean: number) =>
    !Number.isFinite(mean) ? Number.MAX_VALUE : goals.value.get(key) === "min" ? mean : -mean;
  return sets
    .map((set) => {
      const logged = set.runs.map((run) => byRun.get(run) as number);
      const values = logged.filter(Number.isFinite);
      const mean = logged.length > 1 ? meanOf(logged) : logged[0];
      return { ...set, label: named ? `${set.label} · ${key}` : set.label, values, mean };
    })
    .sort((a, b) => rank(a.mean) - rank(b.mean));
}
