// Numbers in tables: exact where they are whole, and long enough to tell apart.

import type { Json } from "../data/model";
import { asNumber } from "../data/values";
import { exactText, formatNumber } from "./format";

/** An integer that a double would round arrives as text. */
export const isLargeInteger = (value: unknown): value is string =>
  typeof value === "string" && /^-?[1-9]\d{15,}$/.test(value);

export const numberIn = (value: Json | undefined) =>
  isLargeInteger(value) ? Number(value) : asNumber(value);

const LEAST_DIGITS = 4;

/** The fewest significant digits with which different numbers read differently. */
export function digitsToTell(values: (Json | undefined)[], least = LEAST_DIGITS): number {
  const numbers = [...new Set(values.filter((value) => typeof value === "number"))];
  const tells = (digits: number) =>
    new Set(numbers.map((value) => formatNumber(value, digits))).size === numbers.length;
  let digits = least;
  while (digits < 17 && !tells(digits)) digits++;
  return digits;
}

export function numberText(value: Json | undefined, digits: number): string {
  const number = asNumber(value);
  return number === undefined ? exactText(value) : formatNumber(number, digits);
}
