// Each run's last, lowest and highest values, fetched for the keys that a page shows.

import { effect, signal } from "@preact/signals";
import type { Source } from "../data/model";
import type { Result } from "../data/run";
import { asNumber } from "../data/values";
import { fault, markOf, type Run, source } from "./project";

export type Which = "last" | "min" | "max";

const held = signal(new Map<string, Map<string, Result>>());
const EVERY_KEY = Symbol();
let asked = new Map<string, { mark: string; keys: Set<string | symbol> }>();

effect(() => {
  source.value;
  asked = new Map();
  held.value = new Map();
});

/** Fetches what is missing or out of date. Null stands for every key. */
export async function wantResults(runs: Run[], keys: string[] | null): Promise<void> {
  const names = keys ?? [EVERY_KEY];
  const stale = runs.filter((run) => {
    const [mark, earlier] = [markOf(run), asked.get(run.id)];
    const known = earlier?.mark === mark ? earlier.keys : new Set<string | symbol>();
    if (known.has(EVERY_KEY) || names.every((name) => known.has(name))) return false;
    asked.set(run.id, { mark, keys: new Set([...known, ...names]) });
    return true;
  });
  if (!stale.length) return;
  try {
    await fetchInto(source.peek(), stale, keys);
  } catch (error) {
    for (const run of stale) asked.delete(run.id);
    fault.value = (error as Error).message;
  }
}

async function fetchInto(reader: Source, runs: Run[], keys: string[] | null): Promise<void> {
  const ids = runs.map((run) => run.id);
  const found = await reader.results(ids, keys);
  if (reader !== source.peek()) return;
  const next = new Map(held.peek());
  for (const id of ids) {
    next.set(id, new Map([...(next.get(id) ?? []), ...Object.entries(found[id] ?? {})]));
  }
  held.value = next;
}

const COLUMN = { last: 0, min: 1, max: 2 };

/** What was set on `run.summary` comes first. */
export function resultOf(run: Run, key: string, which: Which = "last"): number | undefined {
  const logged = asNumber(held.value.get(run.id)?.get(key)?.[COLUMN[which]]);
  const chosen = asNumber(run.chosen.get(key));
  return which === "last" ? (chosen ?? logged) : (logged ?? chosen);
}

export function hasKey(run: Run, key: string): boolean {
  return held.value.get(run.id)?.has(key) || run.chosen.has(key);
}

/** Whether `hasKey` is an answer yet. */
export const isKnown = (run: Run) => held.value.has(run.id);

/** Changes when a run logs another value of a key that is not a number. */
export const countOf = (run: Run, key: string) => held.value.get(run.id)?.get(key)?.[3];

/** The metrics that people judge a run by come first. */
export function byInterest(keys: string[]): string[] {
  const score = (key: string) =>
    2 * Number(/val|test/i.test(key)) + Number(/loss|acc|reward|score|f1/i.test(key));
  return keys.toSorted((a, b) => score(b) - score(a));
}
