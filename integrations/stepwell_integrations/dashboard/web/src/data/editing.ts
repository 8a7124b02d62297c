// Changing a project from the page. The names and arguments are those of edits.py.

import { computed, signal } from "@preact/signals";
import type { Fields, Json, Source } from "./model";

/** What the server says of this viewer. Null in an export. */
export const access = signal<{ mayEdit: boolean; user: string | null } | null>(null);

/** Never in a frame: the page around it could trick its visitor into a click. */
export const mayEdit = computed(() => !!access.value?.mayEdit && window.top === window);

/** Someone else got there first, and nothing was saved. `current` has their value of each key. */
export class Conflict extends Error {
  current: Fields;
  constructor(message: string, current: Fields) {
    super(message);
    this.current = current;
  }
}

const edits = new EventTarget();
export const announceEdit = () => edits.dispatchEvent(new Event("edit"));
/** Calls back whenever the server has answered an edit. Returns what stops that. */
export function onEdit(listener: () => void): () => void {
  edits.addEventListener("edit", listener);
  return () => edits.removeEventListener("edit", listener);
}

export async function edit<Answer>(source: Source, name: string, args: object): Promise<Answer> {
  if (!source.edit) throw new Error("An export cannot be edited.");
  return source.edit(name, args);
}

/** A new value, and the one that it is meant to replace. Null stands for no value. */
export type Revision = { seen: Json; value: Json };

/** Changes all the keys of a section of the project, or throws a Conflict and changes none. */
export const reviseSection = (source: Source, section: string, keys: Record<string, Revision>) =>
  edit<null>(source, "section", { section, keys });
