// Why a run did not finish.

import { Card, Problem } from "../../parts/blocks";
import { link } from "../../state/address";
import type { Run } from "../../state/project";
import { useOutput } from "../logs/output";
import type { Attempt } from "./launch";

const LAST_LINES = 12;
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
      {run.status !== "stopped" && <LastLines run={run} />}
    </>
  );
}

function LastLines({ run }: { run: Run }) {
  const { lines = [], unfinished = [] } = useOutput(run, "", LAST_LINES).value ?? {};
  if (!lines.length && !unfinished.length) return null;
  const all = <a href={link("logs", { printed: null })}>All output</a>;
  return (
    <Card title="The last lines that it printed" aside={all}>
      <pre class="traceback printed">{[...lines, ...unfinished].join("\n")}</pre>
    </Card>
  );
}
