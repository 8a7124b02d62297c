// What a run printed. Python has already taken the escape codes out.

import { effect, signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { library } from "../../data/library";
import type { Loaded } from "../../parts/hooks";
import { loaded, type Run, source } from "../../state/project";

export interface Output {
  lines: string[];
  /** Such as a progress bar. */
  unfinished: string[];
  /** How many earlier lines are not among these. */
  skipped: number;
}

type Part = Output & { after: number };

const POLL_MS = 1000;

/** The runs whose output an export holds. It holds none unless that was asked for. */
export const exportedOutputs = signal<string[]>([]);
effect(() => {
  if (library.live || !loaded.value) return;
  source.value.ask<string[]>("runsWith", { kind: "console" }).then(
    (ids) => {
      exportedOutputs.value = ids ?? [];
    },
    () => {}, // the catalog reports the same fault
  );
});

async function read(run: string, search: string, last: number, after: number) {
  if (library.live) return source.peek().ask<Part>("output", { run, search, last, after });
  const whole = await source.peek().ask<Part>("output", { run });
  const has = (line: string) => line.toLowerCase().includes(search.toLowerCase());
  return (
    whole && { ...whole, lines: whole.lines.filter(has), unfinished: whole.unfinished.filter(has) }
  );
}

function joined(earlier: Part | undefined, next: Part, last: number): Part {
  const lines = [...(earlier?.lines ?? []), ...next.lines];
  const skipped = (earlier?.skipped ?? 0) + next.skipped + Math.max(lines.length - last, 0);
  return { ...next, lines: lines.slice(-last), skipped };
}

/** The `last` lines that hold the search, followed while the run is live. Null if not exported. */
export function useOutput(run: Run, search: string, last: number): Loaded<Output | null> {
  const [state, setState] = useState<Loaded<Output | null>>({});
  useEffect(() => {
    let [held, timer, stopped]: [Part | undefined, number, boolean] = [undefined, 0, false];
    async function poll(): Promise<void> {
      const next = await read(run.id, search, last, held?.after ?? 0).catch(
        (error: Error) => error,
      );
      if (stopped) return;
      if (next && !(next instanceof Error)) held = joined(held, next, last);
      setState({ value: next && held, error: next instanceof Error ? next.message : undefined });
      if (library.live && run.status === "running") timer = setTimeout(poll, POLL_MS);
    }
    poll();
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }, [run.id, run.status, search, last]);
  return state;
}
