// As reading/smoothing.py does. Both pass the cases in tests/cases.json.

import type { Curve } from "../data/model";

const MOST_STEPS = 1000;

/**
 * An exponential moving average without the bias of its start. The weight is that of one step, or
 * in a longer curve of a thousandth of it. So a metric that is seldom logged does not lag behind
 * the others, and neither zooming nor thinning changes the result.
 */
export function smoothed(curve: Curve, weight: number, hasSteps: boolean): Float64Array {
  const { place, mean, value, total, step } = curve;
  const steps = Math.max(hasSteps ? step[step.length - 1] - step[0] + 1 : 0, total);
  const perValue = weight ** (Math.min(steps, MOST_STEPS) / total);
  let [average, mass] = [0, 0];
  return mean.map((each, at) => {
    if (Number.isFinite(each)) {
      const kept = perValue ** (at ? place[at] - place[at - 1] : 1);
      mass = mass * kept + 1 - kept;
      average += ((each - average) * (1 - kept)) / mass;
    }
    return Number.isFinite(value[at]) ? average : value[at];
  });
}
