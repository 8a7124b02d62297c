// The view lives in the address, as `#/page?name=value`, so that a link reproduces it.

import { computed, type ReadonlySignal, signal } from "@preact/signals";
import { storage } from "./storage";

export type Settings = Record<string, string | string[] | null>;

function read(hash = location.hash) {
  const [, page, query] = /^#?\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
  return { page: page ?? "", query: new URLSearchParams(query) };
}

const address = signal(read());
let known = location.hash;
addEventListener("hashchange", () => {
  known = location.hash;
  address.value = read();
});

export const page = computed(() => address.value.page || "charts");
/** If not, the project's default view is opened. */
export const namesPage = computed(() => !!address.value.page);

// One signal for each name, so that a change reaches only what depends on it.
const lists = new Map<string, ReadonlySignal<string[]>>();

export function settings(name: string): string[] {
  let list = lists.get(name);
  if (!list) {
    const text = computed(() => JSON.stringify(address.value.query.getAll(name)));
    list = computed(() => JSON.parse(text.value));
    lists.set(name, list);
  }
  return list.value;
}

export const setting = (name: string): string => settings(name)[0] ?? "";

export function allSettings(): Record<string, string[]> {
  const { query } = address.value;
  return Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)]));
}

function changed(query: URLSearchParams, changes: Settings): URLSearchParams {
  const next = new URLSearchParams(query);
  for (const [name, value] of Object.entries(changes)) {
    next.delete(name);
    for (const each of [value || []].flat()) next.append(name, each);
  }
  return next;
}

export function link(to: string, changes: Settings = {}): string {
  return `#/${to}?${changed(address.value.query, changes)}`;
}

/** A link that keeps none of the present settings. */
export const freshLink = (to: string, settings: Settings) =>
  `#/${to}?${changed(new URLSearchParams(), settings)}`;

/** Goes to a page with only these settings, and leaves no entry in the history. */
export function replace(page: string, settings: Settings): void {
  address.value = { page, query: changed(new URLSearchParams(), settings) };
  write();
}

const PLACE = `stepwell-place:${location.pathname}`;

export function rememberPlace(): void {
  if (!namesPage.value) return;
  try {
    storage()?.setItem(PLACE, link(page.value));
  } catch {
    // The storage is full, so the bare address opens an earlier place.
  }
}

/** From a bare address, goes back to the last place if `exists` allows its project. */
export function returnToPlace(exists: (project: string) => boolean): boolean {
  const [now, last] = [address.peek(), read(storage()?.getItem(PLACE) ?? "")];
  if (now.page || now.query.size || !last.page) return false;
  if (!exists(last.query.get("project") ?? "")) return false;
  address.value = last;
  write();
  return true;
}

export function change(changes: Settings): void {
  const { page, query } = address.peek();
  address.value = { page, query: changed(query, changes) };
  write();
}

function write(): void {
  if (location.hash !== known) return; // the user has gone elsewhere, and the event is on its way
  const { page, query } = address.peek();
  try {
    history.replaceState(null, "", `#/${page}?${query}`);
    known = location.hash;
  } catch {
    setTimeout(write, 1000); // Safari limits how often, which a slider can exceed
  }
}

/** Adds a value to a list, or takes it out. */
export function toggle(name: string, value: string): void {
  const list = settings(name);
  change({ [name]: list.includes(value) ? list.filter((v) => v !== value) : [...list, value] });
}

/** Settings that each hold a JSON list. One that was mistyped is passed over. */
export function listSettings(name: string): unknown[][] {
  return settings(name).flatMap((text) => {
    try {
      const list = JSON.parse(text);
      return Array.isArray(list) ? [list] : [];
    } catch {
      return [];
    }
  });
}
