import type { Json } from "../data/model";
import { asNumber } from "../data/values";

const MISSING = "–";

export function formatNumber(value: number, digits = 4): string {
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "∞");
  const size = Math.abs(value);
  if (size >= 1e12 || (size < 1e-4 && size > 0)) {
    return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  }
  if (size >= 10 ** digits || Number.isInteger(value)) return formatCount(Math.round(value));
  return String(Number(value.toPrecision(digits)));
}

const grouped = new Intl.NumberFormat("en-US");
export const formatCount = (count: number) => grouped.format(count || 0);
export const plural = (count: number, noun: string) =>
  `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Never rounded, as suits a setting. */
export function exactText(value: Json | undefined): string {
  if (value === undefined) return MISSING;
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/** Rounded, as suits a measurement. */
export function shortText(value: Json | undefined): string {
  const number = asNumber(value);
  return number === undefined ? exactText(value) : formatNumber(number);
}

export function formatDuration(seconds: number | undefined): string {
  if (seconds === undefined) return MISSING;
  if (seconds < 0) return `-${formatDuration(-seconds)}`;
  if (seconds < 1) return seconds ? `${formatNumber(seconds * 1000, 3)}ms` : "0s";
  if (seconds < 60) return `${formatNumber(seconds, 3)}s`;
  const whole = Math.round(seconds);
  const parts = [
    `${Math.floor(whole / 86400)}d`,
    `${Math.floor(whole / 3600) % 24}h`,
    `${Math.floor(whole / 60) % 60}m`,
    `${whole % 60}s`,
  ];
  const first = parts.findIndex((part) => part[0] !== "0");
  return parts
    .slice(first, first + 2)
    .filter((part) => part[0] !== "0")
    .join(" ");
}

const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const times = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function formatTime(seconds: number, exact = false): string {
  return Number.isFinite(seconds) ? (exact ? times : dates).format(seconds * 1000) : MISSING;
}

export function formatBytes(bytes: number | undefined): string {
  if (typeof bytes !== "number") return MISSING;
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 4);
  return `${formatNumber(bytes / 1000 ** power, 3)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}
