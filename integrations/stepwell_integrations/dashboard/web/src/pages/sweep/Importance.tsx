// Which settings go with the result. Python works it out, as for `stepwell importance`.

import { library } from "../../data/library";
import type { Fields, Json } from "../../data/model";
import { Card, Problem } from "../../parts/blocks";
import { exactText, formatNumber, shortText } from "../../parts/format";
import { type Column, Grid } from "../../parts/Grid";
import { change } from "../../state/address";
import { useAnswer } from "../../state/answers";
import type { Run } from "../../state/project";
import { answerFor, idsOf, measureOf } from "../runs/Confidence";
import type { MetricField } from "../runs/fields";

interface Effect {
  setting: string;
  share: number;
  p_value: number;
  matters: boolean;
  /** A value, or the ends of a range. */
  best: Json[] | null;
}

export function Importance({ runs, result }: { runs: Run[]; result: MetricField }) {
  const ids = idsOf(runs);
  const args: Fields | null = library.live
    ? { measures: [measureOf(result)], runs: ids }
    : ids
      ? null
      : {};
  const { value, error } = useAnswer<[string, string, Effect[]][]>("importance", args);
  const effects = answerFor(result, value ?? []);
  const isClear = effects?.some((effect) => effect.matters);
  return (
    <Card
      title="Which settings matter"
      aside={
        !!effects?.length &&
        !isClear && <span class="header-fact">None stands out from chance</span>
      }
    >
      <Problem message={error} />
      {effects?.length ? (
        <Grid label="Effects of settings" rows={effects} columns={COLUMNS} pageSize={20} />
      ) : effects ? (
        <p class="note">
          Nothing can be judged: it takes results that differ, and two runs a value.
        </p>
      ) : !args || value !== undefined ? (
        <p class="note">An export holds this only for its main metrics, over all runs.</p>
      ) : (
        !error && <p class="note">Shuffling the results…</p>
      )}
    </Card>
  );
}

const COLUMNS: Column<Effect>[] = [
  {
    id: "setting",
    label: "Setting",
    value: ({ setting }) => setting,
    cell: (effect) => (
      <button
        type="button"
        class={effect.matters ? "inline" : "muted"}
        title="Plot the result against it"
        onClick={() => change({ across: `config:${effect.setting}` })}
      >
        {effect.setting}
      </button>
    ),
  },
  {
    id: "share",
    label: "Share of variation",
    descendingFirst: true,
    value: ({ share }) => share,
    cell: ({ share, matters }) => (
      <span class={matters ? "share matters" : "share"}>
        <span>
          <span style={{ width: `${100 * share}%` }} />
        </span>
        {Math.round(100 * share)}%
      </span>
    ),
  },
  {
    id: "p",
    label: "p",
    value: (each) => each.p_value,
    cell: (each) => formatNumber(each.p_value),
  },
  { id: "matters", label: "Matters", value: ({ matters }) => (matters ? "yes" : "no") },
  {
    id: "best",
    label: "Best",
    value: ({ best }) => best?.map(best.length > 1 ? shortText : exactText).join(" to "),
  },
];
