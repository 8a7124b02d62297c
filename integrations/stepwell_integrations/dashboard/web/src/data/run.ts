// What run_facts.py tells of a run.

import type { Fields } from "./model";

export type Status = "running" | "finished" | "stopped" | "failed" | "crashed";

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
  notes?: string;
  parent?: string;
  /** The last step that it inherits from its parent. */
  forkStep?: number;
  /** These two only if it was resumed: the attempts' ids in order, and the seconds between them. */
  attempts?: string[];
  idle?: number;
}

/** One that JSON lacks, or that a double would round, is spelled out. */
type Spelled = number | string | null;

export type Result = [
  last: Spelled,
  /** These two are undefined in a brief result. */
  min?: Spelled,
  max?: Spelled,
  more?: {
    /** How many values there are, if they are not numbers. */
    count?: number;
    /** Whether the last one logged is NaN or an infinity. */
    diverged?: boolean;
    /** The summary that `define_metric` chose. Where it is null, the last value stands. */
    declared?: [kind: string, value: Spelled];
  },
];
export type Results = Record<string, Record<string, Result>>;
export type BriefResult = Spelled | [last: Spelled, more: Result[3]];
