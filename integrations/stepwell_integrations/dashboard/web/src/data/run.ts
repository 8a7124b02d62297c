// What run_facts.py tells of a run.

import type { Fields } from "./model";

export type Status = "running" | "finished" | "failed" | "crashed";

export interface RunFacts {
  id: string;
  name: string;
  status: Status;
  group: string | null;
  tags: string[];
  created: string;
  config: Fields;
  /** Only what was set on `run.summary`. */
  summary: Fields;
  /** Whether a loss ended on NaN or an infinity. */
  diverged: boolean;
}

/** The last, lowest and highest number. One that JSON lacks is spelled out. Others are counted. */
export type Result = [
  last: number | string | null,
  min: number | null,
  max: number | null,
  count?: number,
];
export type Results = Record<string, Record<string, Result>>;
