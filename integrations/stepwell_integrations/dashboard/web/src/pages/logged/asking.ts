// Asks the questions of completions.py.

import type { Fields, Json } from "../../data/model";
import { ask } from "../../state/project";

/** It starts with the run's id, its name and the step. */
export type Row = Json[];
export const OWN_COLUMNS = 3;

interface Counted {
  columns: string[];
  matched: number;
  total: number;
}

export interface TablePage extends Counted {
  rows: Row[];
}

export type Side = [run: string, step: number | "first" | "last"];
export type Answers = [rows: Row[], matched: number, total: number];

export interface AlignedPage extends Counted {
  sides: Side[];
  values: [value: Json, sides: Answers[]][];
}

/** Rejects with what Python has to say about a filter. */
export async function askChosen<Found>(name: string, args: Fields): Promise<Found> {
  const answer = await ask<{ found: Found; problem?: string }>(name, args);
  if (!answer || answer.problem) throw new Error(answer?.problem);
  return answer.found;
}

/** Keeps questions from piling up. One that a newer one overtakes while it waits never settles. */
export function oneAtATime() {
  let [turns, before]: [number, Promise<unknown>] = [0, Promise.resolve()];
  return <Value>(load: () => Promise<Value>) =>
    new Promise<Value>((resolve, reject) => {
      const turn = ++turns;
      before = before.then(() => (turn < turns ? undefined : load().then(resolve, reject)));
    });
}
