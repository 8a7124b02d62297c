// A run's values of a key that is not a number. They are fetched again only when there are more.

import type { Logged } from "../../data/model";
import { progress, project, type Run, source } from "../../state/project";
import { countOf } from "../../state/results";

const MOST_HELD = 300;

const held = new Map<string, Promise<Logged[]>>(); // the least recently used first

export const markOf = (run: Run, key: string) =>
  `${run.id}:${countOf(run, key)}:${progress.value.get(run.id)?.attempts}`;

export function loggedBy(run: Run, key: string, step: number | null): Promise<Logged[]> {
  const id = JSON.stringify([project.value, markOf(run, key), key, step]);
  const values = held.get(id) ?? source.value.logged(run.id, key, step);
  values.catch(() => held.delete(id));
  held.delete(id);
  held.set(id, values);
  if (held.size > MOST_HELD) held.delete(held.keys().next().value ?? "");
  return values;
}
