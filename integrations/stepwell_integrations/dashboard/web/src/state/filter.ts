// The run filter: words, and comparisons such as `lr>0.01`, `status=failed` or `val/loss<0.3`.

import type { Json } from "../data/model";
import { exactText } from "../parts/format";
import { kindOf, type Run } from "./project";
import { resultOf } from "./results";

interface Term {
  field?: string;
  operator: string;
  operand: string;
}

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

export function metricsIn(terms: Term[]): string[] {
  return terms.flatMap(({ field }) => (field && kindOf(field) === "number" ? [field] : []));
}

export function matches(run: Run, terms: Term[]): boolean {
  return terms.every(({ field, operator, operand }) => {
    if (field === undefined) {
      const words = [run.name, run.id, ...statuses(run), run.group ?? "", ...run.tags];
      return words.some((word) => word.toLowerCase().includes(operand));
    }
    const values = valuesOf(run, field);
    if (operator === "!=") return !values.some((value) => holds(value, "=", operand));
    return values.some((value) => holds(value, operator, operand));
  });
}

const statuses = (run: Run) => (run.diverged ? [run.status, "diverged"] : [run.status]);

function valuesOf(run: Run, field: string): (Json | undefined)[] {
  if (run.settings.has(field)) return [run.settings.get(field)];
  if (field === "tag") return run.tags;
  if (field === "status") return statuses(run);
  if (field === "name" || field === "group") return [run[field]];
  return [resultOf(run, field)];
}

function holds(value: Json | undefined, operator: string, operand: string): boolean {
  if (value === undefined) return false;
  if (operator[0] === "=") {
    return value === Number(operand) || exactText(value).toLowerCase() === operand;
  }
  if (typeof value !== "number") return false;
  const limit = Number(operand);
  return (
    (operator[0] === "<" ? value < limit : value > limit) || (!!operator[1] && value === limit)
  );
}
