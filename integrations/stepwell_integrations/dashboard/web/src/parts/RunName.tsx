// A run's name, cut where it is like the others when there is no room for all of it.

import "./RunName.css";
import { computed } from "@preact/signals";
import { groupBy } from "../data/values";
import { type Run, runs } from "../state/project";

const [SHORT, START, END, ID] = [24, 8, 7, 6];

const namesakes = computed(() => groupBy(runs.value, (run) => run.name));

/** By how a name starts: what all the names that start so have in common. */
const sharedStarts = computed(() => {
  const shared = new Map<string, string>();
  for (const name of namesakes.value.keys()) {
    let common = shared.get(name.slice(0, START)) ?? name;
    while (!name.startsWith(common)) common = common.slice(0, -1);
    shared.set(name.slice(0, START), common);
  }
  return shared;
});

/** The end of its id, if another run has the same name. */
const markOf = (run: Run) =>
  (namesakes.value.get(run.name)?.length ?? 0) > 1 ? ` ${run.id.slice(-ID)}` : "";

export const distinctName = (run: Run) => run.name + markOf(run);

const OPTION = 26;

/** For a menu, which cannot cut a name in the middle by itself. */
export function runOption(run: Run): [id: string, label: string] {
  const letters = [...distinctName(run)];
  const common = sharedStarts.value.get(run.name.slice(0, START)) ?? "";
  const spare = Math.min(letters.length - OPTION, [...common].length - START);
  if (spare > 1) letters.splice(START, spare, "…");
  return [run.id, letters.join("")];
}

export function RunName({ run }: { run: Run }) {
  const [letters, mark] = [[...run.name], markOf(run)];
  const end = letters.length > SHORT ? letters.splice(-END).join("") : "";
  const rest = letters.join("");
  const common = sharedStarts.value.get(run.name.slice(0, START)) ?? "";
  const shared = end && (/^.*[^\p{L}\p{N}.\p{Cs}]/su.exec(common.slice(0, rest.length))?.[0] ?? "");
  return (
    <span class="run-name">
      {shared && <span class="shared">{shared}</span>}
      <span>{rest.slice(shared.length)}</span>
      {end && <span class="end">{end}</span>}
      {mark && <span class="muted">{mark}</span>}
    </span>
  );
}
