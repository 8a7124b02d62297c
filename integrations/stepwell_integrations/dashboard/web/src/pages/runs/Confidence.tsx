// How sure the grouped leaderboard is. Python works it out, in verdicts.py.

import { signal } from "@preact/signals";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { library } from "../../data/library";
import type { Json } from "../../data/model";
import { own } from "../../data/values";
import { Problem } from "../../parts/blocks";
import { Icon } from "../../parts/Icon";
import { digitsToTell, numberText } from "../../parts/numbers";
import { setting } from "../../state/address";
import { useAnswer } from "../../state/answers";
import type { Run } from "../../state/project";
import { declaredKinds } from "../../state/results";
import { type Group, isHidden, unhiddenRuns } from "../../state/selection";
import type { MetricField } from "./fields";

type Ends = [low: Json, high: Json];

interface Conclusion {
  /** One for each group. */
  intervals: (Ends | null)[];
  /** A run of the best group, and one of the next. */
  leaders: string[];
  doubt: string | null;
}

interface Judged {
  groups: string[][];
  verdicts: [metric: string, which: string, Conclusion][];
}

/** As Python is asked for it. */
export const measureOf = ({ label, which }: MetricField): [string, string] => [
  label,
  which === "declared" && !declaredKinds.value.has(label) ? "last" : which,
];

export const answerFor = <Answer,>(field: MetricField, among: [string, string, Answer][] = []) =>
  among.find(([metric, which]) => String([metric, which]) === String(measureOf(field)))?.[2];

/** Null stands for all that are not hidden. */
export const idsOf = (among: Run[]) =>
  among.length === unhiddenRuns.value.length && !among.some(isHidden)
    ? null
    : among.map((run) => run.id).sort();

/** Python's number for each group that has exactly the runs which it judged. */
function placesOf(groups: Group[], judged?: Judged): Map<string, number> {
  const places = new Map(judged?.groups.flatMap((ids, at) => ids.map((id) => [id, at] as const)));
  return new Map(
    groups.flatMap(({ label, runs }) => {
      const at = places.get(runs[0].id) ?? -1;
      const isSame = runs.length === judged?.groups[at]?.length;
      return isSame && runs.every((run) => places.get(run.id) === at) ? [[label, at] as const] : [];
    }),
  );
}

const shown = signal<{ judged?: Judged; places: Map<string, number> }>({ places: new Map() });

/** Says whether the leader is really ahead, and gives the table's cells their intervals. */
export function Verdict({ groups, fields }: { groups: Group[]; fields: MetricField[] }) {
  const by = setting("group");
  const args = { by, measures: fields.map(measureOf), runs: idsOf(groups.flatMap((g) => g.runs)) };
  const asked = !fields.length ? null : library.live ? args : {};
  const { value, error } = useAnswer<Record<string, Judged>>("confidence", asked);
  const judged = own(value ?? {}, by);
  const places = useMemo(() => placesOf(groups, judged), [groups, judged]);
  useLayoutEffect(() => {
    shown.value = { judged, places };
  }, [judged, places]);
  const field = fields.find(({ id }) => id === setting("sort").slice(1)) ?? fields[0];
  if (error) return <Problem message={error} />;
  if (!field || groups.length < 2) return null;
  const { leaders, doubt } = answerFor(field, judged?.verdicts) ?? {};
  const pair = groups.length === places.size ? leaders : undefined;
  const [first, second] = (pair ?? []).map((id) =>
    groups.find((group) => group.runs.some((run) => run.id === id)),
  );
  if (first && second) {
    return (
      <p class={doubt ? "verdict doubt" : "verdict"}>
        {doubt && <Icon name="warning" />}
        <span>
          In {field.label}, <b>{first.label}</b> leads and <b>{second.label}</b> is next.{" "}
          {doubt ?? "The leader can be told from the next group (Welch's test, 95%)."}
        </span>
      </p>
    );
  }
  if (value === undefined) return <p class="verdict">Testing the leader…</p>;
  return (
    <p class="verdict">
      {pair && pair.length < 2
        ? `No leader is tested: that takes a goal for ${field.label}, and two groups with a mean.`
        : library.live
          ? "Testing the leader…"
          : "This export holds no test of the leader for these runs and this metric."}
    </p>
  );
}

export function Interval(props: { field: MetricField; group: Group; digits: number }) {
  const { judged, places } = shown.value;
  const intervals = answerFor(props.field, judged?.verdicts)?.intervals;
  const ends = intervals?.[places.get(props.group.label) ?? -1];
  if (!ends) return null;
  const [low, high] = ends.map((end) => numberText(end, digitsToTell(ends, props.digits)));
  return (
    <small class="interval">
      95%: {low} to {high}
    </small>
  );
}
