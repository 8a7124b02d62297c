// Each run's last, lowest and highest values, fetched for the keys that a page shows.

import { batch, effect, signal } from "@preact/signals";
import { library } from "../data/library";
import type { Json, Source } from "../data/model";
import type { Result, Results } from "../data/run";
import { groupBy } from "../data/values";
import { numberIn } from "../parts/numbers";
import { constantKeys, fault, leadingKeys, markOf, type Run, source } from "./project";

export type Which = "last" | "min" | "max" | "declared";

const held = signal(new Map<string, Map<string, Result>>());
/** By key: the summary that `define_metric` chose, such as "mean". */
export const declaredKinds = signal(new Map<string, string>());
const EVERY_KEY = Symbol();
let asked = new Map<string, { mark: string; keys: Set<string | symbol> }>();

effect(() => {
  source.value;
  asked = new Map();
  held.value = new Map();
  declaredKinds.value = new Map();
});

const MANY_RUNS = 1000;

/** Fetches what is missing or out of date. Null stands for every key. */
export async function wantResults(runs: Run[], keys: string[] | null): Promise<void> {
  await want(runs, keys ?? [EVERY_KEY], (reader, ids) => reader.results(ids, keys));
}

/** For last values and declared summaries. Of many runs it fetches no more, the first key first. */
export async function wantLastResults(runs: Run[], keys: string[]): Promise<void> {
  if (!library.live || runs.length < MANY_RUNS) return wantResults(runs, keys);
  for (const some of [keys.slice(0, 1), keys.slice(1)]) {
    const names = some.map((key) => `\0${key}`);
    await want(runs, names, (reader, ids) =>
      ids.length < MANY_RUNS ? reader.results(ids, some) : briefResults(reader, ids, some),
    );
  }
}

async function briefResults(reader: Source, runs: string[], keys: string[]): Promise<Results> {
  const columns = (await reader.briefResults?.(runs, keys)) ?? [];
  const ofRun = (id: string, at: number) =>
    keys.flatMap((key, index): [string, Result][] => {
      const brief = columns[index][at];
      const [last, more] = Array.isArray(brief) ? brief : [brief];
      const [, min, max] = held.peek().get(id)?.get(key) ?? [];
      return brief === null ? [] : [[key, [last, min, max, more]]];
    });
  return Object.fromEntries(runs.map((id, at) => [id, Object.fromEntries(ofRun(id, at))]));
}

type Fetch = (reader: Source, ids: string[]) => Promise<Results>;

async function want(runs: Run[], names: (string | symbol)[], fetch: Fetch): Promise<void> {
  if (!names.length) return;
  const stale = runs.filter((run) => {
    const [mark, earlier] = [markOf(run), asked.get(run.id)];
    const known = earlier?.mark === mark ? earlier.keys : new Set<string | symbol>();
    if (known.has(EVERY_KEY) || names.every((name) => known.has(name))) return false;
    asked.set(run.id, { mark, keys: new Set([...known, ...names]) });
    return true;
  });
  if (!stale.length) return;
  try {
    await fetchInto(source.peek(), stale, fetch);
  } catch (error) {
    for (const run of stale) asked.delete(run.id);
    fault.value = (error as Error).message;
  }
}

async function fetchInto(reader: Source, runs: Run[], fetch: Fetch): Promise<void> {
  const ids = runs.map((run) => run.id);
  const found = await fetch(reader, ids);
  if (reader !== source.peek()) return;
  const [next, kinds] = [new Map(held.peek()), new Map(declaredKinds.peek())];
  for (const id of ids) {
    const entries = Object.entries(found[id] ?? {});
    next.set(id, new Map([...(next.get(id) ?? []), ...entries]));
    for (const [key, [, , , more]] of entries) if (more?.declared) kinds.set(key, more.declared[0]);
  }
  batch(() => {
    held.value = next;
    declaredKinds.value = kinds;
  });
}

/** As Python gave it, so a large integer is exact. The last value stands in for any other. */
export function exactResultOf(run: Run, key: string, which: Which = "last"): Json | undefined {
  const result = held.value.get(run.id)?.get(key);
  if (!result) return run.chosen.get(key);
  if (which === "min" || which === "max") {
    const extreme = result[which === "min" ? 1 : 2];
    if (extreme !== null) return extreme;
  }
  const declared = which === "declared" ? result[3]?.declared?.[1] : null;
  return declared ?? run.chosen.get(key) ?? result[0] ?? undefined;
}

export function resultOf(run: Run, key: string, which: Which = "last"): number | undefined {
  return numberIn(exactResultOf(run, key, which));
}

/** The value that `top` ranks a run by: NaN if its main loss, or this metric, ended non-finite. */
export function standingOf(run: Run, key: string, which: Which): number | undefined {
  const value = resultOf(run, key, which);
  const diverged = run.diverged || held.value.get(run.id)?.get(key)?.[3]?.diverged;
  return diverged || !Number.isFinite(value ?? 0) ? Number.NaN : value;
}

export function hasKey(run: Run, key: string): boolean {
  return held.value.get(run.id)?.has(key) || run.chosen.has(key);
}

/** Whether `hasKey` is an answer yet. */
export const isKnown = (run: Run) => held.value.has(run.id);

/** Changes when a run logs another value of a key that is not a number. */
export const countOf = (run: Run, key: string) => held.value.get(run.id)?.get(key)?.[3]?.count;

const HELD_OUT = /(?<![a-z])(e?val(id(ation)?|uation)?|test(ing)?)(?![a-z])/i;
const JUDGING = /loss|acc(?!um)|reward|score|f1/i;

/** The metrics that people judge a run by come first, and constants last. */
export function byInterest(keys: string[]): string[] {
  const [leading, constant] = [leadingKeys.value, constantKeys.value];
  const score = (key: string) =>
    4 * Number(HELD_OUT.test(key.replace(/(?<=[a-z])(?=[A-Z])/g, " "))) +
    2 * Number(leading.has(key) || JUDGING.test(key)) -
    Number(constant.has(key));
  return [...groupBy(keys, score)].sort(([a], [b]) => b - a).flatMap(([, alike]) => alike);
}
