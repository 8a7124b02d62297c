import { useCallback, useMemo } from "preact/hooks";
import { plural } from "../parts/format";
import { setting } from "../state/address";
import { alertsByRun } from "../state/project";
import { highlighted } from "../state/selection";
import { inks } from "../state/theme";
import {
  extentOf,
  heightOf,
  type Line,
  linesOf,
  type Series,
  type Single,
  type Styling,
  shownX,
} from "./lines";
import { Plot, type Spot } from "./Plot";
import { paintLines, type Sheet } from "./painting";
import { readout } from "./readout";
import type { Legend } from "./saving";
import { formatIn, type Scale, scaleOf } from "./scale";
import { type Axis, isLogX, smoothing, zoomOf } from "./view";

interface Props extends Pick<Styling, "keys" | "oneRun" | "system" | "axis" | "groups"> {
  series: Series[];
  summaries: Single[];
  logY: boolean;
  legend: Legend;
}

export function LineChart({ series, summaries, logY, legend, ...styling }: Props) {
  const { axis, groups } = styling;
  const [zoom, logX, weight] = [zoomOf(axis), isLogX(axis), smoothing()];
  const band = setting("band") === "range" ? "range" : "std";
  const trim = !!setting("trim");
  const { lines, picture } = useMemo(() => {
    const [low, high] = extentOf(
      series.map((each) => shownX(each, axis)),
      logX,
    );
    const range = zoom && (!logX || zoom[1] > 0) ? zoom : [low, high];
    const x = scaleOf([logX && range[0] <= 0 ? low : range[0], range[1]], logX, axis.unit);
    const lines = linesOf(series, summaries, { ...styling, scale: x, smoothing: weight, band });
    const y = scaleOf(heightOf(lines, x.range, logY, trim), logY, "number", trim ? 0.15 : 0.04);
    return { lines, picture: { x, y, paint: (sheet: Sheet) => paintLines(sheet, lines) } };
  }, [series, String(zoom), logX, logY, weight, band, trim, groups, alertsByRun.value]);
  Object.assign(legend, { entries: lines, axis: axis.label });

  const pointed = highlighted.value;
  const forward = lines.filter((line) => line.runs.some((run) => pointed.includes(run.id)));
  const overlay = useCallback(
    (sheet: Sheet, spot: Spot | null) => {
      if (spot) return readout(sheet, lines, spot, axis);
      sheet.pen.fillStyle = `rgb(from ${inks.peek().surface} r g b / 0.8)`;
      sheet.pen.fillRect(-4, -9, sheet.width + 9, sheet.height + 10);
      paintLines(sheet, forward, true);
      return null;
    },
    [lines, pointed],
  );
  const lost = logY && lines.some((line) => (line.raw ?? line.y).some((value) => value <= 0));
  const label = described(lines, axis, picture.x, picture.y);
  return (
    <>
      <Plot {...{ picture, axis, overlay, label }} marked={forward.length > 0} />
      {lost && <p class="aside">Values ≤ 0 have no place on a log axis</p>}
    </>
  );
}

const MARK_NAMES = { fault: "NaN mark", resume: "resume", fork: "fork", alert: "alert" };

function described(lines: Line[], axis: Axis, x: Scale, y: Scale): string {
  const marks = lines.flatMap((line) => line.marks);
  const counts = Object.entries(MARK_NAMES).flatMap(([kind, name]) => {
    const count = marks.filter((mark) => mark.kind === kind).length;
    return count ? [plural(count, name)] : [];
  });
  return [
    plural(lines.length, "line"),
    `${axis.label} ${x.range.map((end) => formatIn(axis.unit, end)).join(" to ")}`,
    `${y.log ? "log axis" : "axis"} ${y.range.map((end) => formatIn("number", end)).join(" to ")}`,
    ...counts,
  ].join("; ");
}
