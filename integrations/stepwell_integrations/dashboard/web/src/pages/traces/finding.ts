// Lists traces, with what Python made of each.

import { library } from "../../data/library";
import type { Json, Trace as Stored, TraceSearch } from "../../data/model";
import { source } from "../../state/project";
import { askChosen } from "../logged/asking";

export interface Trace extends Stored {
  /** Whether a later `from_step` went back over it. */
  hidden?: boolean;
  summary?: Record<"duration_ms" | "cost_usd" | "input_tokens" | "output_tokens" | "status", Json>;
  /** Only in an export. */
  search_text?: string;
}

/** Tool arguments are JSON inside text, and mostly spell ü as \u00fc. */
export const unescaped = (text: string) =>
  text.replace(/\\+u([0-9a-f]{4})/gi, (whole, digits) => {
    const code = Number.parseInt(digits, 16);
    return code > 127 ? String.fromCharCode(code) : whole;
  });

export async function findTraces(question: TraceSearch): Promise<Trace[]> {
  const { run, search, offset, limit } = question;
  if (library.live || !/\P{ASCII}/u.test(search)) return source.value.traces(question);
  const all: Trace[] = await source.value.traces({ run, search: "", offset: 0, limit: Infinity });
  const text = search.trim().toLowerCase();
  const has = ({ search_text = "" }: Trace) => unescaped(search_text).toLowerCase().includes(text);
  return all.filter(has).slice(offset, offset + limit);
}

export interface TraceChoice extends TraceSearch {
  where: string;
  sort: string;
}

/** Only Python can filter and sort by metadata. */
export async function chooseTraces({ where, sort, ...question }: TraceChoice): Promise<Trace[]> {
  if (!library.live || !(where || sort)) return findTraces(question);
  return askChosen<Trace[]>("traces", { ...question, where, sort });
}

/** A search covers ids, and those in one list of traces start alike. */
export async function findTrace(id: string): Promise<Trace | undefined> {
  const found = await findTraces({ run: null, search: id, offset: 0, limit: 1000 });
  return found.find((trace) => trace.id === id);
}
