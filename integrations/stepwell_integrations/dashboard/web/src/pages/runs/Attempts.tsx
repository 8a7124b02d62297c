import { seconds } from "../../data/values";
import { Card, StatusBadge } from "../../parts/blocks";
import { exactText, formatCount, formatDuration, formatTime } from "../../parts/format";
import { useLoaded } from "../../parts/hooks";
import { ask } from "../../state/project";
import { type Attempt, launchOf } from "./launch";

/** Each process that logged to a resumed run: its command, and how it ended. */
export function Attempts({ attempts }: { attempts: Attempt[] }) {
  const run = attempts[0]?.run_id;
  const { value: causes } = useLoaded(
    () => (run ? ask<Record<string, string>>("causes", { run }) : null),
    [run, attempts],
  );
  return (
    <Card title="Attempts">
      <ol class="attempts">
        {attempts.map((attempt, at) => (
          <Entry
            key={attempt.attempt_id}
            attempt={attempt}
            number={at + 1}
            cause={causes?.[attempt.attempt_id]}
          />
        ))}
      </ol>
    </Card>
  );
}

function Entry({ attempt, number, cause }: { attempt: Attempt; number: number; cause?: string }) {
  const { status, started_at, finished_at, from_step, error } = attempt;
  const command = launchOf(attempt).facts.get("command");
  return (
    <li>
      <p>
        <b>{number}</b>
        <StatusBadge status={status} />
        {from_step !== null && `From step ${formatCount(from_step)}`}
        <span class="spacer" />
        <span class="muted">
          {formatTime(seconds(started_at), true)}
          {finished_at && ` · ${formatDuration(seconds(finished_at) - seconds(started_at))}`}
        </span>
      </p>
      {command && <code class="text">{exactText(command)}</code>}
      {error && (
        <details>
          <summary>{cause ?? "Why it ended"}</summary>
          <pre class="traceback">{error}</pre>
        </details>
      )}
    </li>
  );
}
