// Saved views: a page with its settings and a note, kept in the project's section `views`.

import { computed, effect } from "@preact/signals";
import { type Revision, reviseSection } from "../data/editing";
import type { Json } from "../data/model";
import { fieldsOf, listOf } from "../data/values";
import { allSettings, change, namesPage, page, replace, setting } from "./address";
import { byName, loaded, source, storedViews } from "./project";

export interface View {
  name: string;
  page: string;
  settings: Record<string, string[]>;
  note: string;
}

const [PREFIX, DEFAULT] = ["view:", "default"];
/** The setting that names the open view. */
const SAVED = "saved";
const isOwn = (name: string) => name !== "project" && name !== SAVED;

/** Anything may have been stored, by another program or version. */
export function viewOf(name: string, stored: Json | undefined): View {
  const { page, settings, note } = fieldsOf(stored);
  const lists = Object.entries(fieldsOf(settings)).filter(([name]) => isOwn(name));
  return {
    name,
    page: typeof page === "string" && /^\w+$/.test(page) ? page : "charts",
    settings: Object.fromEntries(lists.map(([name, list]) => [name, listOf(list).map(String)])),
    note: typeof note === "string" ? note : "",
  };
}

export const views = computed(() =>
  [...storedViews.value]
    .filter(([key]) => key.startsWith(PREFIX))
    .map(([key, stored]) => viewOf(key.slice(PREFIX.length), stored))
    .sort((a, b) => byName(a.name, b.name)),
);
const named = (name: unknown) => views.value.find((view) => view.name === name);
export const defaultView = computed(() => named(storedViews.value.get(DEFAULT)));
export const openView = computed(() => named(setting(SAVED)));
/** The name that the address gives, if no view has it. */
export const missingView = computed(() => (openView.value ? "" : setting(SAVED)));

const shownSettings = () =>
  Object.fromEntries(Object.entries(allSettings()).filter(([name]) => isOwn(name)));
const spelled = (settings: View["settings"]) => JSON.stringify(Object.entries(settings).sort());
export const isChanged = computed(
  () => !!openView.value && spelled(openView.value.settings) !== spelled(shownSettings()),
);

/** The settings that show a view, or with none a page as it starts. */
export const settingsOf = (view?: View) => ({
  project: setting("project"),
  [SAVED]: view?.name ?? null,
  ...view?.settings,
});

/** The open view as it was stored when it was opened, which is all that saving may replace. */
let seen: { key: string; stored: Json } | undefined;

export function markSeen(name: string, stored = storedViews.peek().get(PREFIX + name)): void {
  seen = { key: PREFIX + name, stored: stored ?? null };
}

effect(() => {
  const view = loaded.value && openView.value;
  if (!view) seen = undefined;
  else if (seen?.key !== PREFIX + view.name) markSeen(view.name);
});

// An address without a page opens the view that it names, or else the default.
effect(() => {
  if (!loaded.value || namesPage.value) return;
  const view = setting(SAVED) ? openView.value : defaultView.value;
  replace(view?.page ?? "charts", { ...settingsOf(view), ...allSettings() });
});

const seenAs = (key: string) => (seen?.key === key ? seen.stored : null);

function asDefault(name: string, wanted: boolean): Record<string, Revision> {
  const now = storedViews.peek().get(DEFAULT) ?? null;
  return wanted === (now === name) ? {} : { [DEFAULT]: { seen: now, value: wanted ? name : null } };
}

/** Stores what is shown, in place of `over` or else the view as it was opened, or throws a Conflict. */
export async function saveView(name: string, note: string, isDefault: boolean, over?: Json) {
  const [key, value] = [PREFIX + name, { page: page.peek(), settings: shownSettings(), note }];
  const revision = { seen: over === undefined ? seenAs(key) : over, value };
  const reader = source.peek();
  await reviseSection(reader, "views", { [key]: revision, ...asDefault(name, isDefault) });
  if (reader !== source.peek()) return;
  storedViews.value = new Map(storedViews.peek()).set(key, value);
  change({ [SAVED]: name });
  markSeen(name, value);
}

export async function deleteView(name: string, over?: Json): Promise<void> {
  const revision = { seen: over === undefined ? seenAs(PREFIX + name) : over, value: null };
  const keys = { [PREFIX + name]: revision, ...asDefault(name, false) };
  await reviseSection(source.peek(), "views", keys);
  change({ [SAVED]: null });
}

/** What a Conflict says is now stored under a name: null for nothing, undefined if as expected. */
export const clashOf = (current: Record<string, Json>, name: string): Json | undefined =>
  current[PREFIX + name];
