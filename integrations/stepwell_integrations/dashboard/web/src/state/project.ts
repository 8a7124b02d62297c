// The open project's catalog, kept up to date while the page is in view.

import { batch, computed, effect, type Signal, signal } from "@preact/signals";
import { onEdit } from "../data/editing";
import { library } from "../data/library";
import type { Alert, Changes, Fields, Goal, Json, Kind, Progress, Source } from "../data/model";
import type { RunFacts } from "../data/run";
import { asNumber, flatten, groupBy, seconds } from "../data/values";
import { change, rememberPlace, returnToPlace, setting } from "./address";
import { colourAt } from "./colours";

export interface Run extends RunFacts {
  colour: string;
  started: number;
  settings: Map<string, Json>;
  chosen: Map<string, Json>;
}

const BUSY_POLL_MS = 1000;
const IDLE_POLL_MS = 2000;

export const projects = signal<string[] | null>(null);
export const project = computed(() => (library.live ? setting("project") : projects.value?.[0]));
export const source = computed(() => library.open(project.value ?? ""));
/** Asks the open project one of the questions in questions.py. */
export const ask = <Answer>(name: string, args: Fields = {}) =>
  source.value.ask<Answer>(name, args);
const loadedFrom = signal<Source | null>(null);
/** False from the moment that the address names another project. */
export const loaded = computed(() => loadedFrom.value === source.value);
export const fault = signal<string | null>(null);

export const runsById = signal(new Map<string, Run>());
export const progress = signal(new Map<string, Progress>());
export const systemKeys = signal(new Map<string, Kind>());
export const goals = signal(new Map<string, Goal>());
export const stepMetrics = signal(new Map<string, string>());
export const leadingKeys = signal(new Map<string, number>());
export const constantKeys = signal(new Map<string, true>());
export const counts = signal(new Map<string, number>());
export const storedViews = signal(new Map<string, Json>());
const loggedKeys = signal(new Map<string, Kind>());
const numbers = signal(new Map<string, number>());
const keySets = signal(new Map<string, string[]>());
const alertsById = signal(new Map<string, Alert>());

/** Newest first. */
export const runs = computed(() =>
  [...runsById.value.values()].reverse().sort((a, b) => b.started - a.started),
);
export const alerts = computed(() =>
  [...alertsById.value.values()].sort((a, b) => (a.timestamp < b.timestamp ? 1 : -1)),
);
export const alertsByRun = computed(() => groupBy(alerts.value, (alert) => alert.run_id));

/** A number that was only set on `run.summary` counts as a metric with one value. */
const keys = computed(() => {
  const chosen = runs.value.flatMap((run) => [...run.chosen]);
  const numbers = chosen.filter(([, value]) => asNumber(value) !== undefined);
  return new Map([...numbers.map(([key]): [string, Kind] => [key, "number"]), ...loggedKeys.value]);
});
const sortedKeys = computed(() => [...keys.value.keys()].sort(byName));

export const byName = new Intl.Collator(undefined, { numeric: true }).compare;
export const kindOf = (key: string) => keys.value.get(key);
export const keysOf = (...kinds: Kind[]) =>
  sortedKeys.value.filter((key) => kinds.includes(kindOf(key) as Kind));

/** The keys that a run has logged. Runs with the same keys share one list. */
export const keySetOf = (run: Run): string[] =>
  keySets.value.get(progress.value.get(run.id)?.keySet ?? "") ?? [];

/** Those of the keys that at least one of the runs has. */
export function keysAmong(among: Run[], keys: string[]): string[] {
  const logged = new Set([...new Set(among.map(keySetOf))].flat());
  return keys.filter((key) => logged.has(key) || among.some((run) => run.chosen.has(key)));
}

/** Changes whenever the run's values may have. */
export function markOf(run: Run, system = false): string {
  const facts = progress.value.get(run.id);
  return `${run.id}:${system ? facts?.systemRows : facts?.rows}:${facts?.attempts}`;
}

/** A run that has ended is said to have diverged only if nothing worse happened to it. */
export const statusOf = (run: Run) =>
  run.diverged && run.status === "finished" ? "diverged" : run.status;

export function durationOf(run: Run): number | undefined {
  const seen = progress.value.get(run.id)?.seen;
  return seen ? Math.max(seconds(seen) - run.started, 0) : undefined;
}

function merge<Entry>(
  held: Signal<Map<string, Entry>>,
  whole: boolean | undefined,
  entries: [string, Entry | null][],
): void {
  if (!whole && !entries.length) return;
  const next = new Map(whole ? [] : held.peek());
  for (const [key, entry] of entries) {
    if (entry === null) next.delete(key);
    else next.set(key, entry);
  }
  held.value = next;
}

function apply(changes: Changes): void {
  const entries = <Entry>(section?: Record<string, Entry>) => Object.entries(section ?? {});
  merge(numbers, changes.whole, entries(changes.numbers));
  const described = entries(changes.runs)
    .sort(([, a], [, b]) => (a && b && a.created < b.created ? -1 : 1))
    .map(([id, facts]): [string, Run | null] => [
      id,
      facts && {
        ...facts,
        colour: colourAt(numbers.peek().get(id) ?? 0),
        started: seconds(facts.created),
        settings: flatten(facts.config),
        chosen: flatten(facts.summary),
      },
    ]);
  merge(runsById, changes.whole, described);
  merge(progress, changes.whole, entries(changes.progress));
  merge(loggedKeys, changes.whole, entries(changes.keys));
  merge(keySets, changes.whole, entries(changes.keySets));
  merge(goals, changes.whole, entries(changes.goals));
  merge(stepMetrics, changes.whole, entries(changes.stepMetrics));
  merge(leadingKeys, changes.whole, entries(changes.leading));
  merge(constantKeys, changes.whole, entries(changes.constant));
  merge(systemKeys, changes.whole, entries(changes.systemKeys));
  merge(alertsById, changes.whole, entries(changes.alerts));
  merge(counts, changes.whole, entries(changes.counts));
  merge(storedViews, changes.whole, entries(changes.views));
}

export async function findProjects(): Promise<void> {
  const found = await library.projects();
  batch(() => {
    projects.value = found;
    if (returnToPlace((name) => !library.live || found.includes(name))) return;
    if (library.live && !project.peek()) change({ project: found[0] ?? null });
  });
}

/** Follows whichever project the address names. */
export function followProject(): void {
  effect(() => {
    if (loaded.value) rememberPlace();
  });
  effect(() => {
    const [name, reader] = [project.value, source.value];
    let [cursor, stopped] = ["", false];

    async function poll(): Promise<void> {
      if (!name) return findProjects();
      if (!projects.peek()) findProjects().catch(() => {}); // the catalog reports the same fault
      const changes = await reader.changes(cursor);
      if (stopped || !changes) return;
      cursor = changes.cursor ?? "";
      batch(() => {
        apply(changes);
        loadedFrom.value = reader;
      });
    }

    async function keepPolling(): Promise<void> {
      do {
        let stopListening = () => {};
        const edited = new Promise<void>((done) => {
          stopListening = onEdit(done);
        });
        const error = await poll().catch((error: Error) => error);
        if (stopped) return stopListening();
        fault.value = error?.message ?? null;
        const busy = runs.peek().some((run) => run.status === "running");
        await Promise.race([pause(busy ? BUSY_POLL_MS : IDLE_POLL_MS), edited]);
        stopListening();
      } while (library.live && !stopped);
    }

    loadedFrom.value = null;
    fault.value = null;
    apply({ whole: true });
    keepPolling();
    return () => {
      stopped = true;
    };
  });
}

/** Lasts for as long as the tab is hidden. */
export async function pause(milliseconds: number): Promise<void> {
  await new Promise((done) => setTimeout(done, milliseconds));
  if (!document.hidden) return;
  await new Promise((done) => document.addEventListener("visibilitychange", done, { once: true }));
}
