// The leaderboard with a line for each group, as `top --group-by` has it.

import { Dot } from "../../parts/blocks";
import { exactText } from "../../parts/format";
import type { Column } from "../../parts/Grid";
import { numberText } from "../../parts/numbers";
import { change, setting } from "../../state/address";
import { type Group, isShown, setShown } from "../../state/selection";
import { comparable } from "../../state/settings";
import { Interval } from "./Confidence";
import { type Field, leadersOf, type MetricField } from "./fields";

/** A run that diverged makes the mean NaN, since leaving it out would flatter its group. */
function together(field: MetricField, { runs }: Group) {
  const values = runs.flatMap((run) => field.value(run) ?? []);
  if (!values.length) return {};
  const mean = values.reduce((sum, value) => sum + value) / values.length;
  const squares = values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
  return { mean, std: Math.sqrt(squares / (values.length - 1)), count: values.length };
}

export function meanColumn(field: MetricField, groups: Group[]): Column<Group> {
  const found = new Map(groups.map((group) => [group, together(field, group)]));
  const value = (group: Group) => found.get(group)?.mean;
  const { best, digits } = leadersOf(field.label, groups.map(value));
  const cell = (group: Group) => {
    const { mean, std, count } = found.get(group) ?? {};
    if (mean === undefined) return exactText(mean);
    const mark = Number.isNaN(mean) ? "not-finite" : mean === best ? "best" : undefined;
    return (
      <span title={`${mean}, over ${count} of ${group.runs.length} runs`}>
        <span class={mark}>{numberText(mean, digits)}</span>
        {Number.isFinite(std) && <span class="muted spread"> ± {numberText(std, 2)}</span>}
        <Interval {...{ field, group, digits }} />
      </span>
    );
  };
  return { ...field, kind: `mean of ${field.kind}`, value, cell };
}

/** A setting's value where the group's runs agree on it. */
export function sharedColumn(field: Field): Column<Group> {
  const count = ({ runs }: Group) => new Set(runs.map((run) => comparable(field.value(run)))).size;
  return {
    ...field,
    value: (group) => (count(group) === 1 ? field.value(group.runs[0]) : undefined),
    cell: (group) =>
      count(group) === 1 ? (
        field.cell?.(group.runs[0])
      ) : (
        <span class="muted">{count(group)} values</span>
      ),
  };
}

export const GROUP: Column<Group> = {
  id: "name",
  label: "Group",
  value: (group) => group.label,
  cell({ label, colour, runs }) {
    const shown = runs.filter(isShown).length;
    const isOpen = setting("opened") === label;
    return (
      <span class="ticked-run">
        <input
          type="checkbox"
          aria-label={`Show ${label}`}
          checked={shown === runs.length}
          indeterminate={shown > 0 && shown < runs.length}
          onChange={() => setShown(runs, shown < runs.length)}
        />
        <button
          type="button"
          class="run-link"
          title={label}
          aria-expanded={isOpen}
          onClick={() => change({ opened: isOpen ? null : label })}
        >
          <Dot colour={colour} />
          <span>{label}</span>
        </button>
      </span>
    );
  },
};

export const SIZE: Column<Group> = {
  id: "size",
  label: "Runs",
  descendingFirst: true,
  value: (group) => group.runs.length,
};
