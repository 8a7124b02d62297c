// The view lives in the address, as `#/page?name=value`, so that a link reproduces it.

import { computed, type ReadonlySignal, signal } from "@preact/signals";

export type Settings = Record<string, string | string[] | null>;

function read() {
  const [, page, query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { page: page || "charts", query: new URLSearchParams(query) };
}

const address = signal(read());
addEventListener("hashchange", () => {
  address.value = read();
});

export const page = computed(() => address.value.page);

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

export function change(changes: Settings): void {
  const { page, query } = address.peek();
  address.value = { page, query: changed(query, changes) };
  write();
}

function write(): void {
  const { page, query } = address.peek();
  try {
    history.replaceState(null, "", `#/${page}?${query}`);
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
