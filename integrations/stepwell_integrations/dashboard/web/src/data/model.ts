// What the pages know of a project, and the one interface through which they read it.

import type { BriefResult, Results, RunFacts, Status } from "./run";

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };
export type Fields = { [key: string]: Json };

export type Kind = "number" | "histogram" | "table" | "report" | "media";
/** Whether lower or higher is better, as far as a metric's name tells. */
export type Goal = "min" | "max";

export interface Progress {
  /** With all those of a fork's ancestors, even past the fork. */
  rows: number;
  /** Of a fork: those that it logged itself. */
  ownRows?: number;
  systemRows: number;
  step: number | null;
  attempts: number;
  /** Which of the `keySets` it has logged. */
  keySet: string;
  seen: string | null;
}

export interface Alert {
  run_id: string;
  title: string;
  text: string | null;
  level: string;
  step: number | null;
  timestamp: string;
}

type Section<Entry> = Record<string, Entry | null>;

/** The entries that are new or changed. Null removes one. */
export interface Changes {
  cursor?: string;
  whole?: boolean;
  runs?: Section<RunFacts>;
  progress?: Section<Progress>;
  keys?: Section<Kind>;
  goals?: Section<Goal>;
  /** The key that `define_metric` gave as a key's x axis. */
  stepMetrics?: Section<string>;
  /** The rank of the keys that are charted first. */
  leading?: Section<number>;
  constant?: Section<true>;
  /** Each run's place in order of arrival, which no deletion changes. */
  numbers?: Section<number>;
  keySets?: Section<string[]>;
  systemKeys?: Section<Kind>;
  alerts?: Section<Alert>;
  counts?: Section<number>;
  /** The project's section of that name. */
  views?: Section<Json>;
}

export interface Question {
  x: "step" | "time" | [key: string];
  /** How many to keep of each curve. Null keeps all. */
  points: number | null;
  system: boolean;
}

/** A slice of one curve's values, in the order logged. */
export type Wanted = [run: string, key: string, start: number, stop: number | null];

export interface Curve {
  /** How many values the whole curve has. */
  total: number;
  /** The places at which a later attempt takes over. */
  resumes: number[];
  /** The place of the last value that each fork inherits. */
  branches: number[];
  place: Float64Array;
  x: Float64Array;
  step: Float64Array;
  value: Float64Array;
  /** Of the values since the point before. Smoothing the extremes alone would be biased. */
  mean: Float64Array;
}

/** The runs of some groups, each with the origin of its x, to be read at the same places. */
export interface Alignment extends Question {
  groups: [run: string, origin: number][][];
  key: string;
  points: number;
  zoom: [low: number, high: number] | null;
  log: boolean;
}

/** Where a key first left its baseline. */
export type Anomaly = [key: string, step: number, kind: string];

export interface Histogram {
  step: number;
  edges: number[];
  counts: number[];
}

export interface Logged {
  step: number;
  value: Json;
}

export interface Tables {
  artifacts: { id: number; name: string; type: string; description: string | null };
  artifact_versions: {
    id: number;
    artifact_id: number;
    version: number;
    manifest_digest: string;
    metadata: Fields | null;
    size_bytes: number;
    producer_run_id: string | null;
    producer_run_name: string | null;
    created_at: string;
  };
  artifact_aliases: { alias: string; artifact_version_id: number };
  run_artifact_links: {
    run_id: string | null;
    run_name: string | null;
    artifact_version_id: number;
    direction: "input" | "output";
  };
  stepwell_attempts: {
    attempt_id: string;
    run_id: string;
    status: Status;
    started_at: string;
    finished_at: string | null;
    from_step: number | null;
    error: string | null;
    provenance: Fields;
  };
}

export interface ArtifactFile {
  path: string;
  digest?: string;
  size?: number;
  ref?: string;
}

export interface Trace {
  id: string;
  key: string;
  run_id: string;
  step: number;
  timestamp: string;
  messages: Json;
  metadata: Json;
  spans: Json;
}

export interface TraceSearch {
  run: string | null;
  search: string;
  offset: number;
  limit: number;
}

export interface SqlResult {
  columns: string[];
  rows: Json[][];
  cut: boolean;
}

/** A run that was deleted `at` that time, and can still be brought back. */
export interface Binned {
  id: string;
  name: string;
  at: string;
}

/** A version is null if it has been deleted, and `previous` also if the alias was new. */
export interface AliasMove {
  alias: string;
  version: string | null;
  previous: string | null;
  by: string;
  at: string;
}

export interface Source {
  /** Null if nothing has changed since the cursor. */
  changes(cursor: string): Promise<Changes | null>;
  /** Answers one of questions.py. An export gives null for arguments that it did not foresee. */
  ask<Answer>(name: string, args: Fields): Promise<Answer | null>;
  curves(wanted: Wanted[], question: Question): Promise<(Curve | null)[]>;
  /** One for each run, group after group. Where a run is interpolated, `place` is a fraction. */
  aligned(alignment: Alignment): Promise<(Curve | null)[]>;
  /** The earliest first. */
  anomalies(run: string, keys: string[]): Promise<Anomaly[]>;
  /** At most `most`, evenly chosen, from the first of `steps` to the last. Null is no limit. */
  histograms(
    run: string,
    key: string,
    steps: number[] | null,
    most: number | null,
  ): Promise<Histogram[]>;
  /** Null asks for every key. */
  results(runs: string[], keys: string[] | null): Promise<Results>;
  /** By key and then by run, in the order asked. Only a server needs it. */
  briefResults?(runs: string[], keys: string[]): Promise<BriefResult[][]>;
  /** Without a step, tables and reports may come without their `_value`. */
  logged(run: string, key: string, step: number | null): Promise<Logged[]>;
  table<Name extends keyof Tables>(name: Name, run?: string): Promise<Tables[Name][]>;
  manifest(artifact: string, version: Tables["artifact_versions"]): Promise<ArtifactFile[]>;
  /** Newest first. */
  traces(search: TraceSearch): Promise<Trace[]>;
  /** These two are null for a file that an export left out. */
  mediaUrl(name: string, download: boolean): string | null;
  blobUrl(digest: string, name: string): string | null;
  /** Plotly's script, which logged figures lack. */
  plotly(): Promise<string>;
  sql?(sql: string): Promise<SqlResult>;
  bin?(): Promise<Binned[]>;
  /** Oldest first. */
  aliasMoves?(artifact: string): Promise<AliasMove[]>;
  /** Makes one of the edits in edits.py. It may throw a Conflict. */
  edit?<Answer>(name: string, args: object): Promise<Answer>;
}

/** A server's data folder, or an export. */
export interface Library {
  live: boolean;
  projects(): Promise<string[]>;
  open(project: string): Source;
}
