// The run filter: words, and comparisons such as `lr>0.01`, `status=failed` or `val/loss<0.3`.

import type { Json } from "../data/model";
import type { RunFacts } from "../data/run";
import { comparable, readSetting, type Settings, settingOf } from "./settings";

export interface Term {
  field?: string;
  operator: string;
  /** In lower case. */
  operand: string;
}

type Run = RunFacts & { settings: Settings };
type ResultOf = (key: string) => number | undefined;

export const OWN_FIELDS = ["name", "status", "group", "tag"];

const TERM = /(?:("[^"]*"|[^\s"<>=!]+)\s*(<=|>=|!=|==?|<|>)\s*)?("[^"]*"?|\S+|$)/g;

export function parseFilter(text: string): Term[] {
  const bare = (word?: string) => word?.replace(/^"|"$/g, "");
  return [...text.matchAll(TERM)]
    .map(([, field, operator = "", operand]) => ({
      field: bare(field),
      operator,
      operand: bare(operand)?.toLowerCase() ?? "",
    }))
    .filter((term) => term.operand); // one that is still being typed
}

export function matches(run: Run, terms: Term[], resultOf: ResultOf): boolean {
  return terms.every(({ field, operator, operand }) => {
    if (field === undefined) {
      const words = [run.name, run.id, ...statuses(run), run.group ?? "", ...run.tags];
      return words.some((word) => word.toLowerCase().includes(operand));
    }
    const values = valuesOf(run, field, resultOf);
    if (operator === "!=") return !values.some((value) => holds(value, "=", operand));
    return values.some((value) => holds(value, operator, operand));
  });
}

const statuses = (run: Run) => (run.diverged ? [run.status, "diverged"] : [run.status]);

function valuesOf(run: Run, field: string, resultOf: ResultOf): (Json | undefined)[] {
  const value = settingOf(run.settings, field);
  if (value !== undefined) return [value];
  if (field === "tag") return run.tags;
  if (field === "status") return statuses(run);
  if (field === "name" || field === "group") return [run[field]];
  return [resultOf(field)];
}

function holds(value: Json | undefined, operator: string, operand: string): boolean {
  if (value === undefined) return false;
  const [read, limit] = [readSetting(value), Number(operand)];
  if (operator[0] === "=") return read === limit || isSpelled(value, operand);
  if (typeof read !== "number") return false;
  return (operator[0] === "<" ? read < limit : read > limit) || (!!operator[1] && read === limit);
}

const CONSTANTS = new Map(Object.entries({ true: true, false: false, none: null, null: null }));

/** Text in any letter case, and other values as Python or JSON spell them. */
function isSpelled(value: Json, operand: string): boolean {
  if (typeof value !== "object" && String(value).toLowerCase() === operand) return true;
  if (!/^[[{]/.test(operand)) {
    const wanted = CONSTANTS.has(operand) ? CONSTANTS.get(operand) : operand;
    return comparable(value) === comparable(wanted);
  }
  try {
    return comparable(value).toLowerCase() === comparable(JSON.parse(operand));
  } catch {
    return false; // it is still being typed
  }
}

/** The known name that a mistyped one most likely stands for. */
export function nearest(typed: string, known: string[]): string | undefined {
  const wanted = typed.toLowerCase();
  let [best, least]: [string | undefined, number] = [undefined, wanted.length / 3 + 0.7];
  for (const name of known) {
    const whole = name.toLowerCase();
    const words = whole.split(/[^a-z0-9]+/);
    const parts = [whole.split(/[./]/).at(-1) ?? "", words.map((word) => word[0]).join("")];
    const ofPart = Math.min(...parts.map((part) => (part === wanted ? 0.5 : least)));
    const apart = Math.abs(whole.length - wanted.length) < least ? edits(wanted, whole) : least;
    const distance = Math.min(apart, ofPart, whole.includes(wanted) ? 0.9 : least);
    if (distance < least) [best, least] = [name, distance];
  }
  return best;
}

function edits(from: string, to: string): number {
  let row = Array.from({ length: to.length + 1 }, (_, at) => at);
  for (const letter of from) {
    const next = [row[0] + 1];
    for (let at = 0; at < to.length; at++) {
      next.push(Math.min(next[at] + 1, row[at + 1] + 1, row[at] + Number(letter !== to[at])));
    }
    row = next;
  }
  return row[to.length];
}
