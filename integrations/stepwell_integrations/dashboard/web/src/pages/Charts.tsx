import type { Chart } from "../charts/ChartCard";
import { Sections } from "../charts/ChartGrid";
import { arranged, byPrefix, chartOf, type Section } from "../charts/layout";
import { NothingFound, Toolbar } from "../charts/Toolbar";
import { isExpression, isFields } from "../data/values";
import { Empty } from "../parts/blocks";
import { Button, Choice, chosenOf, IconButton, type Option, Picker } from "../parts/controls";
import { useSettled } from "../parts/hooks";
import { searched } from "../parts/search";
import { change, listSettings, setting } from "../state/address";
import { keysAmong, keysOf, kindOf } from "../state/project";
import { shownRuns } from "../state/selection";

const VIEWS: Option[] = [
  ["", "A chart each"],
  ["lines", "One chart"],
  ["heat", "Heat map"],
];

/** A pinned chart is a list of keys, or holds one `{search, view}`. */
const pins = () => listSettings("pin");
const setPins = (lists: unknown[][]) => change({ pin: lists.map((each) => JSON.stringify(each)) });
const pin = (list: unknown[]) => () => setPins([...pins(), list]);

function chartOfSearch(search: string, view: unknown, keys: string[]): Chart {
  const found = searched(keys, search).filter((key) => kindOf(key) === "number");
  return { title: search, keys: found, view: view === "heat" ? "heat" : "lines" };
}

function pinnedCharts(keys: string[]): Chart[] {
  return pins().map((list, index) => {
    const [first, id] = [list[0], `pin ${index}`];
    if (isFields(first)) return { ...chartOfSearch(String(first.search), first.view, keys), id };
    return { title: list.join(", ") || "New chart", keys: list.map(String), id };
  });
}

function sectionsOf(search: string, found: string[]): Section[] {
  const view = chosenOf("view", VIEWS);
  if (!search) return arranged(found);
  if (!found.length) {
    return isExpression(search) ? [{ name: "Expression", charts: [chartOf(search)] }] : [];
  }
  if (!view || found.length < 2) return byPrefix(found.map(chartOf));
  return [{ name: "Found", charts: [chartOfSearch(search, view, found)] }];
}

export function Charts() {
  const all = keysOf("number", "histogram");
  const search = useSettled(setting("metrics").trim(), 80);
  if (!all.length) {
    return (
      <Empty title="No metrics yet" code={'stepwell.log({"train/loss": 0.42})'}>
        Each number that a run logs becomes a chart here.
      </Empty>
    );
  }
  const keys = keysAmong(shownRuns.value, all);
  const [found, pinned] = [searched(keys, search), pinnedCharts(keys)];
  const sections = sectionsOf(search, found);
  return (
    <>
      <Toolbar system={false} search="metrics">
        {search && found.length > 1 && <Choice name="view" label="Show" options={VIEWS} />}
        <Button label="New chart" icon="plus" onClick={pin([])} />
      </Toolbar>
      <Sections
        sections={[{ name: "Pinned", charts: pinned }, ...sections]}
        runs={shownRuns.value}
        actions={(chart) => <Actions chart={chart} index={pinned.indexOf(chart)} />}
      />
      {!sections.length && <NothingFound search="metrics" keys={keys} />}
    </>
  );
}

/** `index` is its place among the pinned charts, or -1. */
function Actions({ chart: { title, keys, view }, index }: { chart: Chart; index: number }) {
  if (index < 0) {
    const onClick = pin(view ? [{ search: title, view }] : keys);
    return <IconButton label="Pin to the top" icon="pin" onClick={onClick} />;
  }
  return (
    <>
      {!view && kindOf(keys[0]) !== "histogram" && (
        <Picker
          label="Metrics"
          icon="layers"
          names={[...keys.filter((key) => !kindOf(key)), ...keysOf("number")]}
          accepts={isExpression}
          chosen={keys}
          onChange={(chosen) => setPins(pins().with(index, chosen))}
        />
      )}
      <IconButton label="Unpin" icon="close" onClick={() => setPins(pins().toSpliced(index, 1))} />
    </>
  );
}
