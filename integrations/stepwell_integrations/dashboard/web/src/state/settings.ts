// Finds and compares settings as reading/settings.py does. Both pass one table of cases.

import type { Json } from "../data/model";
import { asNumber, isFields } from "../data/values";

export type Settings = Map<string, Json>;

const WITH_EXPONENT = /^-?\d+(\.\d*)?[eE][+-]?\d{1,2}$/;
const PLAIN = /^-?(?:0|[1-9]\d{0,17})(\.\d+)?$/;

export const asPath = (key: string) => key.replaceAll(".", "/");

/** Looks a key up as it is spelled, or else with dots and slashes taken as the same. */
export function settingOf(settings: Settings, key: string): Json | undefined {
  if (settings.has(key) || !/[./]/.test(key)) return settings.get(key);
  const path = asPath(key);
  for (const [name, value] of settings) {
    if (name.length === key.length && asPath(name) === path) return value;
  }
}

/** Reads text such as "1e-4" or "32". "007" and "1.10" stay text, as does all else. */
export function readSetting<Value>(value: Value): Value | number {
  if (typeof value !== "string") return value;
  const number = Number(value);
  if (WITH_EXPONENT.test(value) || asNumber(value) !== undefined) return number;
  const [plain, fraction] = PLAIN.exec(value) ?? [];
  if (!fraction) return plain && Number.isSafeInteger(number) ? number : value;
  const digits = Math.min(fraction.length - 1, 100);
  const isExact = Math.abs(number).toFixed(digits) === value.replace("-", "");
  return isExact && !/\.\d+0$/.test(value) ? number : value;
}

/** Gives a text that is equal for equal settings, whatever the order of their keys. */
export function comparable(value: Json | undefined): string {
  if (Array.isArray(value)) return `[${value.map(comparable)}]`;
  if (isFields(value)) {
    const keys = Object.keys(value).sort();
    return `{${keys.map((key) => JSON.stringify(key) + comparable(value[key]))}}`;
  }
  const read = typeof value === "boolean" ? Number(value) : readSetting(value ?? null);
  return typeof read === "string" ? JSON.stringify(read) : String(read);
}

export function keysIn(among: Settings[]): string[] {
  const keys = new Set<string>();
  for (const settings of among) for (const key of settings.keys()) keys.add(key);
  return [...keys];
}

/** Those of the keys whose values are not the same in all of these. */
export function differing(among: Settings[], keys = keysIn(among)): string[] {
  return keys.filter((key) => {
    const first = among[0]?.get(key);
    const spelled = comparable(first);
    return among.some((each) => each.get(key) !== first && comparable(each.get(key)) !== spelled);
  });
}

const word = (words: string) => new RegExp(`(^|[^a-z])(${words})s?([^a-z]|$)`, "i");
const BOOKKEEPING = word(
  "dir|path|file|folder|root|url|id|uuid|date|time|timestamp|host|port|device|rank|worker|" +
    "log|logging|save|output|run.?name|exp.?name|note|seed|fold",
);
const WEIGHTY = [
  word("lr|learning.?rate"),
  word("optimi[sz]er|opt|batch|bs|weight.?decay|wd|model|arch|architecture|algo|method|dataset"),
  word("dropout|depth|width|layer|head|hidden|dim|warmup|schedule|scheduler|momentum|epoch"),
];

/** Puts the usual hyperparameters first, and seeds, paths and the like last. */
export function byWeight(keys: string[]): string[] {
  const place = (key: string) => {
    const found = WEIGHTY.findIndex((pattern) => pattern.test(key));
    if (found && BOOKKEEPING.test(key)) return WEIGHTY.length + (/seed|fold\b/i.test(key) ? 1 : 2);
    return found < 0 ? WEIGHTY.length : found;
  };
  const places = new Map(keys.map((key) => [key, place(key)]));
  return keys.toSorted((a, b) => (places.get(a) ?? 0) - (places.get(b) ?? 0));
}
