import type { Curve } from "../data/model";

const VALUES_PER_WEIGHT = 1000;

/**
 * An exponential moving average without the bias of its start. A longer curve is smoothed as if it
 * had 1,000 values, so the result depends on neither the zoom nor the thinning.
 */
export function smoothed({ place, mean, value, total }: Curve, weight: number): Float64Array {
  const perValue = weight ** Math.min(VALUES_PER_WEIGHT / total, 1);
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
