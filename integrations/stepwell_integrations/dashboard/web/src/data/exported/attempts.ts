// Which of a resumed run's rows count. An export holds them all; this is the rule of
// core/stepwell/reading/attempts.py, and a test compares the two.

import type { Tables } from "../model";
import { countUpTo, seconds } from "../values";

export type Attempt = Tables["stepwell_attempts"];

const WRITER_LENGTH = 16;

export function canHideRows(attempts: Attempt[]): boolean {
  return attempts.length > 1 || attempts.some((attempt) => attempt.from_step !== null);
}

/** Tells which attempt logged a row, from 1: by its writer, or else by its time. */
export function ranker(attempts: Attempt[], attemptOfWriter: Map<string, string>) {
  const ranks = new Map(attempts.map((attempt, index) => [attempt.attempt_id, index + 1]));
  const starts = attempts.map((attempt) => seconds(attempt.started_at));
  return (logId: unknown, time: unknown): number =>
    ranks.get(attemptOfWriter.get(String(logId).slice(0, WRITER_LENGTH)) ?? "") ??
    countUpTo(starts, seconds(String(time)));
}

/** `rows` are those that have one key. */
export function shownRows(
  rows: number[],
  attempts: Attempt[],
  stepOf: (row: number) => number,
  rankOf: (row: number) => number,
): number[] {
  const kept = rows.filter((row) =>
    attempts.every(
      ({ from_step }, index) =>
        from_step === null || rankOf(row) > index || stepOf(row) < from_step,
    ),
  );
  const latest = new Map<number, number>();
  for (const row of kept) {
    latest.set(stepOf(row), Math.max(latest.get(stepOf(row)) ?? 0, rankOf(row)));
  }
  return kept
    .filter((row) => latest.get(stepOf(row)) === rankOf(row))
    .sort((a, b) => rankOf(a) - rankOf(b));
}
