import type { Chart } from "../charts/ChartCard";
import { Sections } from "../charts/ChartGrid";
import { byPrefix } from "../charts/layout";
import { NothingFound, Toolbar } from "../charts/Toolbar";
import { groupBy } from "../data/values";
import { Empty } from "../parts/blocks";
import { searched } from "../parts/search";
import { setting } from "../state/address";
import { byName, systemKeys } from "../state/project";
import { shownRuns } from "../state/selection";

const ORDER = [/^gpu$/, /^cpu$/, /^memory$/, /^process$/];

/** Of the built-in collectors' keys. The first that matches holds. */
const UNITS: [RegExp, string][] = [
  [/(utilization|percent|fan_speed)$/, "%"],
  [/(mb_per_sec|pcie_[tr]x)$/, "MiB/s"],
  [/^(memory|swap)\/|[_/]memory$/, "GiB"],
  [/^cpu\/frequency|_clock$/, "MHz"],
  [/^temp\/|^gpu\/.*temp$/, "°C"],
  [/^gpu\/.*power(_limit)?$(?<!throttle_power)/, "W"],
  [/^gpu\/.*energy_consumed$/, "J"],
];
const CONSTANT = /\/(count_\w+|total|total_memory|frequency_max|power_limit)$/;
const BUILT_IN = /^(gpu|cpu|memory|swap|disk|network|process|temp|battery)\//;

/** The same reading of every GPU, or of every core, shares a chart. Utilization comes first. */
function chartsOf(keys: string[]): Chart[] {
  const rank = ({ title }: Chart) =>
    CONSTANT.test(title) ? 3 : title.startsWith("cpu/*") ? 2 : /utilization/.test(title) ? 0 : 1;
  return [...groupBy(keys, (key) => key.replace(/^(gpu|cpu)\/\d+\//, "$1/*/"))]
    .map(([pattern, keys]) => ({
      title: keys.length > 1 ? pattern : keys[0],
      keys,
      unit: BUILT_IN.test(pattern) ? UNITS.find(([test]) => test.test(pattern))?.[1] : undefined,
    }))
    .sort((a, b) => rank(a) - rank(b));
}

export function System() {
  const keys = [...systemKeys.value].flatMap(([key, kind]) => (kind === "number" ? [key] : []));
  if (!keys.length) {
    return (
      <Empty title="No system metrics yet" code={'stepwell.log_system({"queue/length": 3})'}>
        A run samples the CPU, memory and GPUs after its first second. You can add your own.
      </Empty>
    );
  }
  const found = shownRuns.value.length ? searched(keys.sort(byName), setting("system")) : [];
  return (
    <>
      <Toolbar system search="system" />
      <Sections sections={byPrefix(chartsOf(found), ORDER)} runs={shownRuns.value} system />
      {!found.length && <NothingFound search="system" keys={keys} />}
    </>
  );
}
