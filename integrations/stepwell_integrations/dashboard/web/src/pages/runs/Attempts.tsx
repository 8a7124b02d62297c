import { seconds } from "../../data/values";
import { Card, StatusBadge } from "../../parts/blocks";
import { exactText, formatCount, formatDuration, formatTime } from "../../parts/format";
import { type Attempt, launchOf } from "./launch";

/** Each process that logged to a resumed run: its command, and how it ended. */
export function Attempts({ attempts }: { attempts: Attempt[] }) {
  return (
    <Card title="Attempts">
      <ol class="attempts">
        {attempts.map((attempt, at) => (
          <Entry key={attempt.attempt_id} attempt={attempt} number={at + 1} />
        ))}
      </ol>
    </Card>
  );
}

function Entry({ attempt, number }: { attempt: Attempt; number: number }) {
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
          <summary>{exceptionLine(error)}</summary>
          <pre class="traceback">{error}</pre>
        </details>
      )}
    </li>
  );
}

/** The line after a traceback's last frame. The message, or notes, may go on below it. */
function exceptionLine(error: string): string {
  const lines = error.trim().split("\n");
  const frame = lines.findLastIndex((line) => /^ {2}File "/.test(line));
  const group = /^ {2}\| (\w*ExceptionGroup: .*)/m.exec(error)?.[1];
  return group ?? lines.slice(frame + 1).find((line) => /^\S/.test(line)) ?? lines[0];
}
