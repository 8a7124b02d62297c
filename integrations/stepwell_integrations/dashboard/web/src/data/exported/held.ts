// As `held_places` in chart_data.py does. Both pass the cases in tests/cases.json.

import { countUpTo } from "../values";

/** Which value of a metric on the x axis goes with each point, or -1. */
export function heldPlaces(
  axisSteps: Float64Array,
  axisRows: Float64Array,
  steps: Float64Array,
  rows: Float64Array,
): Float64Array {
  const [byStep, byRow] = [latestOf(axisSteps), latestOf(axisRows)];
  return rows.map((row, at) => {
    const inRow = byRow(row);
    return axisRows[inRow] === row ? inRow : byStep(steps[at]);
  });
}

/** Finds the last place of the highest number that is at most the wanted one, or -1. */
function latestOf(among: Float64Array): (wanted: number) => number {
  const order = [...among.keys()].sort((a, b) => among[a] - among[b]);
  const sorted = order.map((at) => among[at]);
  return (wanted) => order[countUpTo(sorted, wanted) - 1] ?? -1;
}
