// Reads what a chart of metrics draws, or saves.

import type { Wanted } from "../data/model";
import { asNumber, groupBy } from "../data/values";
import { curveOf, type Range } from "../state/curves";
import { type Run, source } from "../state/project";
import type { Series, Single, Styling } from "./lines";
import { saveCsv } from "./saving";
import { type Axis, originOf } from "./view";

export interface Request extends Pick<Styling, "keys" | "axis" | "system" | "groups"> {
  runs: Run[];
  points: number;
  zoom: Range | null;
  logX: boolean;
}

export async function seriesOf(request: Request): Promise<Series[]> {
  const { runs, keys, axis, system, points, groups } = request;
  // Of grouped runs, only the marks come from their own curves.
  const [zoom, logX] = groups ? [null, false] : [request.zoom, request.logX];
  const found = await Promise.all(
    keys.flatMap((key) =>
      runs.map(async (run) => {
        const stored = zoom?.map((end) => end + originOf(axis, run)) as Range | undefined;
        const curve = await curveOf(run, key, { x: axis.x, system, points }, stored, logX);
        return curve ? [{ run, key, curve }] : [];
      }),
    ),
  );
  if (!groups) return found.flat();
  const byKey = [...groupBy(found.flat(), (each) => each.key).values()];
  return (await Promise.all(byKey.map((series) => withAligned(series, request)))).flat();
}

async function withAligned(series: Series[], request: Request): Promise<Series[]> {
  const { axis, system, points, zoom, logX } = request;
  const sets = request.groups?.(series.map(({ run }) => run)).map(({ runs }) => runs) ?? [];
  const curves = await source.peek().aligned({
    groups: sets.map((runs) => runs.map((run) => [run.id, originOf(axis, run)])),
    ...{ key: series[0].key, x: axis.x, system, points, zoom, log: logX },
  });
  const byRun = new Map(sets.flat().map((run, at) => [run, curves[at]]));
  return series.map((each) => ({ ...each, aligned: byRun.get(each.run) }));
}

/** The numbers that were set on `run.summary`. */
export const summarised = (runs: Run[], keys: string[]): Single[] =>
  keys.flatMap((key) =>
    runs.flatMap((run) => {
      const value = asNumber(run.chosen.get(key));
      return value === undefined ? [] : [{ run, key, value }];
    }),
  );

export async function saveEveryPoint(
  title: string,
  { runs, keys, axis, system }: { runs: Run[]; keys: string[]; axis: Axis; system: boolean },
): Promise<void> {
  const pairs = keys.flatMap((key) => runs.map((run) => ({ run, key })));
  const wanted = pairs.map(({ run, key }): Wanted => [run.id, key, 0, null]);
  const curves = await source.peek().curves(wanted, { x: axis.x, points: null, system });
  const row = <Cell>(run: Cell, id: Cell, key: Cell, step: Cell, x: Cell, value: Cell) => [
    ...[run, id, key],
    ...(system ? [] : [step]),
    ...(axis.x === "step" ? [] : [x]),
    value,
  ];
  function* rows() {
    const unit = { number: axis.label, duration: "seconds", date: "unix_time" }[axis.unit];
    yield row("run", "run_id", "metric", "step", unit, "value");
    for (const [index, { run, key }] of pairs.entries()) {
      const { step, x, value = [] } = curves[index] ?? {};
      const origin = originOf(axis, run);
      for (let at = 0; step && x && at < value.length; at++) {
        yield row<string | number>(run.name, run.id, key, step[at], x[at] - origin, value[at]);
      }
    }
    for (const { run, key, value } of system ? [] : summarised(runs, keys)) {
      yield row<string | number>(run.name, run.id, key, "", "", value);
    }
  }
  saveCsv(title, rows());
}
