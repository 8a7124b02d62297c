import type { Fields, Json } from "./model";

const NON_FINITE = new Set<unknown>(["NaN", "Infinity", "-Infinity"]);

/** Stored JSON spells non-finite floats as text. */
export function asNumber(value: unknown): number | undefined {
  if (typeof value === "number") return value;
  return typeof value === "bigint" || NON_FINITE.has(value) ? Number(value) : undefined;
}

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export const fieldsOf = (value: unknown): Fields => (isFields(value) ? value : {});
export const listOf = (value: unknown): Json[] => (Array.isArray(value) ? value : []);

/** Arithmetic on keys in braces. A regular expression's `{2,3}` is none. */
export const isExpression = (text: string) => /\{(?![\d,]+\})[^{}]+\}/.test(text);

/** For names that users chose, which may be `constructor`. */
export const own = <Value>(record: Record<string, Value> | undefined, name: string) =>
  record && Object.hasOwn(record, name) ? record[name] : undefined;

/** A nested value goes under `a/b`. */
export function flatten(fields: Fields, prefix = "", flat = new Map<string, Json>()) {
  for (const [key, value] of Object.entries(fields)) {
    if (isFields(value) && Object.keys(value).length && !value._type) {
      flatten(value, `${prefix}${key}/`, flat);
    } else flat.set(prefix + key, value);
  }
  return flat;
}

/** Unix seconds. A time without a zone is UTC. */
export function seconds(time: string): number {
  const zoned = /(Z|[+-]\d\d:?\d\d)$/.test(time) ? time : `${time}Z`;
  const micros = /\.\d{3}(\d+)/.exec(time); // which Date drops
  return Date.parse(zoned) / 1000 + (micros ? Number(`0.000${micros[1]}`) : 0);
}

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key) {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** How many of the ascending numbers are at most `limit`. */
export function countUpTo(ascending: ArrayLike<number>, limit: number): number {
  let [low, high] = [0, ascending.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (ascending[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Makes each value once. One that fails is tried again. */
export function remembered<Value>(make: (key: string) => Promise<Value>) {
  const made = new Map<string, Promise<Value>>();
  return (key: string): Promise<Value> => {
    let value = made.get(key);
    if (!value) {
      value = make(key);
      made.set(key, value);
      value.catch(() => made.delete(key));
    }
    return value;
  };
}
