import type { ComponentChildren } from "preact";
import { Empty } from "../parts/blocks";
import { Button, Choice, chosenOf, Search, Select, Switch } from "../parts/controls";
import { change, setting } from "../state/address";
import { nearest } from "../state/filter";
import { shownRuns } from "../state/selection";
import { axisOf, axisOptions, axisSetting, smoothing } from "./view";

interface Props {
  system: boolean;
  /** The setting that holds the search. */
  search: string;
  children?: ComponentChildren;
}

export function Toolbar({ system, search, children }: Props) {
  const [axis, name, options] = [axisOf(system), axisSetting(system), axisOptions(system)];
  return (
    <div class="toolbar">
      <Search
        name={search}
        label="Search metrics"
        hint={system ? undefined : "Search: loss, */norm, {a}/{b}"}
      />
      <Select
        label="X"
        value={chosenOf(name, options)}
        options={options}
        onChange={(x) => change({ [name]: x, zoom: null })}
      />
      <label class="select slider">
        <span>Smooth</span>
        <input
          type="range"
          aria-label="Smoothing"
          max={0.99}
          step={0.01}
          value={smoothing()}
          onInput={({ currentTarget: { value } }) =>
            change({ smooth: value === "0" ? null : value })
          }
        />
        <output>{smoothing()}</output>
      </label>
      <div class="joined">
        {axis.unit !== "date" && <Switch name="logx" label="Log x" />}
        <Switch name="logy" label="Log y" />
        <Switch name="trim" label="Clip outliers" />
      </div>
      {setting("group") && (
        <Choice
          name="band"
          label="Band"
          options={[
            ["std", "± 1 std"],
            ["range", "Min to max"],
          ]}
        />
      )}
      <span class="spacer" />
      {setting("zoom") && (
        <Button label="Reset zoom" icon="close" onClick={() => change({ zoom: null })} />
      )}
      {children}
    </div>
  );
}

/** Says why the runs and the search leave no chart, and offers the nearest of the `keys`. */
export function NothingFound({ search, keys }: Pick<Props, "search"> & { keys: string[] }) {
  if (!shownRuns.value.length) {
    return (
      <Empty title="No runs are shown" icon="filter">
        Choose some in the run list, or clear its filter.
      </Empty>
    );
  }
  const typed = setting(search);
  if (!typed) return <Empty title="These runs have no metrics" icon="search" />;
  const key = nearest(typed, keys);
  return (
    <Empty title="No metric matches this search" icon="search">
      {key && (
        <button type="button" class="inline" onClick={() => change({ [search]: key })}>
          Did you mean {key}?
        </button>
      )}
    </Empty>
  );
}
