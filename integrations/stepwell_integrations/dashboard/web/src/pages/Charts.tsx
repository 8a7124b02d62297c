import { AnyChart, chartOf, Section, Sections } from "../charts/ChartGrid";
import { NothingFound, Toolbar } from "../charts/Toolbar";
import { Empty } from "../parts/blocks";
import { Button, IconButton, Picker, searched } from "../parts/controls";
import { change, listSettings, setting } from "../state/address";
import { keysAmong, keysOf, kindOf } from "../state/project";
import { shownRuns } from "../state/selection";

/** The charts at the top, each a list of keys. */
const pinned = () => listSettings("pin").map((keys) => keys.map(String));
const setPinned = (charts: string[][]) =>
  change({ pin: charts.map((keys) => JSON.stringify(keys)) });

export function Charts() {
  const keys = keysOf("number", "histogram");
  if (!keys.length) {
    return (
      <Empty title="No metrics yet" code={'stepwell.log({"train/loss": 0.42})'}>
        Each number that a run logs becomes a chart here.
      </Empty>
    );
  }
  const shown = shownRuns.value;
  const found = searched(keysAmong(shown, keys), setting("metrics"));
  const pin = (keys: string[]) => () => setPinned([...pinned(), keys]);
  return (
    <>
      <Toolbar system={false} search="metrics">
        <Button label="New chart" icon="plus" onClick={pin([])} />
      </Toolbar>
      {!setting("metrics") && <Pinned />}
      <Sections
        charts={found.map(chartOf)}
        runs={shown}
        actions={({ keys }) => <IconButton label="Pin to the top" icon="pin" onClick={pin(keys)} />}
      />
      {!found.length && <NothingFound search="metrics" />}
    </>
  );
}

function Pinned() {
  const charts = pinned();
  if (!charts.length) return null;
  return (
    <Section name="Pinned">
      {charts.map((keys, index) => (
        <AnyChart
          key={index}
          id={`pin ${index}`}
          chart={{ title: keys.join(", ") || "New chart", keys }}
          runs={shownRuns.value}
          system={false}
          actions={
            <>
              {kindOf(keys[0]) !== "histogram" && (
                <Picker
                  label="Metrics"
                  icon="layers"
                  names={keysOf("number")}
                  chosen={keys}
                  onChange={(chosen) => setPinned(charts.with(index, chosen))}
                />
              )}
              <IconButton
                label="Unpin"
                icon="close"
                onClick={() => setPinned(charts.toSpliced(index, 1))}
              />
            </>
          }
        />
      ))}
    </Section>
  );
}
