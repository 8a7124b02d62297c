// For charts that have room for one run at a time.

import { Select } from "../parts/controls";
import { distinctName } from "../parts/RunName";
import { change, setting } from "../state/address";
import { keySetOf, progress, type Run } from "../state/project";
import { shortened } from "./labels";

export interface OneOf {
  having: Run[];
  run?: Run;
}

/** The runs that have any of the keys, and the one that is chosen. */
export function oneOf(runs: Run[], keys: string[], system: boolean): OneOf {
  const wanted = new Set(keys);
  const fitting = [...new Set(runs.map(keySetOf))].filter((own) => own.some((k) => wanted.has(k)));
  const having = runs.filter((run) =>
    system ? progress.value.get(run.id)?.systemRows : fitting.includes(keySetOf(run)),
  );
  return { having, run: having.find(({ id }) => id === setting("one")) ?? having.at(0) };
}

export function RunChoice({ having, run }: OneOf) {
  if (!run) return null;
  const names = shortened(having.map(distinctName), 40);
  return (
    <div class="keys">
      <Select
        label="Run"
        value={run.id}
        options={having.map(({ id }, at) => [id, names[at]])}
        onChange={(one) => change({ one })}
      />
    </div>
  );
}
