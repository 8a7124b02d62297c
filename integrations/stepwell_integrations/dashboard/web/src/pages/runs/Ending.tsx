// Why a run did not finish.

import { Card, Problem } from "../../parts/blocks";
import { link } from "../../state/address";
import type { Run } from "../../state/project";
import { useOutput } from "../logs/output";
import type { Attempt } from "./launch";

const LAST_LINES = 12;
const OUTER_LINES = 200; // of the frames outside a run's `with` block
const TITLES: Record<string, string> = {
  failed: "Why it failed",
  crashed: "Why it crashed",
  stopped: "Why it was stopped",
};

export function Ending({ run, attempts }: { run: Run; attempts: Attempt[] }) {
  if (!TITLES[run.status] || !attempts.length) return null;
  // Of processes that ran side by side, the last to start need not be the one that ended so.
  const error = attempts.findLast(({ status }) => status === run.status)?.error;
  return (
    <>
      {!error && run.status === "crashed" && (
        <Problem message="The process vanished before it finished the run, as when it is killed or runs out of memory. `stepwell run` records the cause." />
      )}
      {error && (
        <Card title={TITLES[run.status]}>
          <pre class={`traceback ${run.status}`}>{error}</pre>
        </Card>
      )}
      {run.status !== "stopped" && <LastLines run={run} error={error ?? ""} />}
    </>
  );
}

/** Takes out the printed copy of a traceback, which may have more frames than the stored one. */
function without(traceback: string[], lines: string[]): string[] {
  const end = traceback.length > 1 ? lines.lastIndexOf(traceback[traceback.length - 1]) : -1;
  const known = new Set(traceback);
  let start = -1;
  for (let at = end; at >= 0 && (known.has(lines[at]) || lines[at].startsWith(" ")); at--) {
    if (lines[at] === traceback[0]) start = at;
  }
  return start < 0 ? lines : lines.toSpliced(start, end + 1 - start);
}

function LastLines({ run, error }: { run: Run; error: string }) {
  const traceback = error.trimEnd().split("\n");
  const wanted = LAST_LINES + traceback.length + OUTER_LINES;
  const { lines: printed = [], unfinished = [] } = useOutput(run, "", wanted).value ?? {};
  const lines = without(traceback, printed).slice(-LAST_LINES);
  if (!lines.length && !unfinished.length) return null;
  const all = <a href={link("logs", { printed: null })}>All output</a>;
  return (
    <Card title="The last lines that it printed" aside={all}>
      <pre class="traceback printed">{[...lines, ...unfinished].join("\n")}</pre>
    </Card>
  );
}
