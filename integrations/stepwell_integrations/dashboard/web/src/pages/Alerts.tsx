import "./Alerts.css";
import type { Alert } from "../data/model";
import { seconds } from "../data/values";
import { Empty, RunById } from "../parts/blocks";
import { Choice, chosenOf, type Option, Search, searched, useFirst } from "../parts/controls";
import { formatCount, formatTime, plural } from "../parts/format";
import { Clipped } from "../parts/Grid";
import { setting } from "../state/address";
import { alerts, runsById } from "../state/project";

const LEVELS: Option[] = [
  ["", "All"],
  ["error", "Errors"],
  ["warn", "Warnings"],
  ["info", "Information"],
];

export function Alerts() {
  if (!alerts.value.length) {
    return (
      <Empty title="No alerts" icon="warning" code={'stepwell.alert("Loss is rising")'}>
        A metric's first NaN raises one by itself.
      </Empty>
    );
  }
  const level = chosenOf("level", LEVELS);
  const found = alerts.value.filter((alert) => {
    const words = [alert.title, alert.text, runsById.value.get(alert.run_id)?.name].join(" ");
    return (!level || alert.level === level) && searched([words], setting("alerts")).length;
  });
  return (
    <>
      <div class="toolbar">
        <Search name="alerts" label="Search alerts" />
        <Choice name="level" label="Level" options={LEVELS} />
        <span class="muted" role="status">
          {plural(found.length, "alert")}
        </span>
      </div>
      {found.length ? (
        <div class="card">
          <AlertList alerts={found} withRuns />
        </div>
      ) : (
        <Empty title="No alert matches" icon="search" />
      )}
    </>
  );
}

export function AlertList(props: { alerts: Alert[]; withRuns?: boolean }) {
  const [shown, more] = useFirst(props.alerts, 50);
  return (
    <>
      <ul class="alerts">
        {shown.map(({ level, title, text, run_id, step, timestamp }) => (
          <li key={`${run_id} ${timestamp} ${title}`}>
            <span class={`badge ${LEVELS.some(([id]) => id === level) ? level : ""}`}>{level}</span>
            <div>
              <h3>{title}</h3>
              {text && <Clipped text={text} />}
            </div>
            <div class="when">
              {props.withRuns && <RunById id={run_id} />}
              <span class="muted">
                {step !== null && `step ${formatCount(step)} · `}
                {formatTime(seconds(timestamp))}
              </span>
            </div>
          </li>
        ))}
      </ul>
      {more}
    </>
  );
}
