// A run's status and, while it is live, how long ago it last logged.

import { computed, effect, signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { library } from "../../data/library";
import { StatusBadge } from "../../parts/blocks";
import { formatDuration } from "../../parts/format";
import { markOf, type Run, runs, source, statusOf } from "../../state/project";

const now = () => performance.now() / 1000;

/** By run id, on this page's own clock. */
const lastLogged = signal(new Map<string, number>());
const clock = signal(now());
const viewers = signal(0);
const wanted = computed(() => {
  const live = viewers.value ? runs.value.filter((run) => run.status === "running") : [];
  return live.map((run) => markOf(run)).join();
});

effect(() => {
  if (!wanted.value) return;
  source.value.ask<Record<string, number>>("silences", {}).then(
    (found) => {
      lastLogged.value = new Map(Object.entries(found ?? {}).map(([id, ago]) => [id, now() - ago]));
    },
    () => {}, // the catalog reports the same fault
  );
  const tick = () => {
    clock.value = now();
  };
  const timer = setInterval(tick, 1000);
  tick();
  return () => clearInterval(timer);
});

export const RunStatus = ({ run }: { run: Run }) => (
  <>
    <StatusBadge status={statusOf(run)} />
    {library.live && run.status === "running" && <Silence run={run} />}
  </>
);

function Silence({ run }: { run: Run }) {
  useEffect(() => {
    viewers.value++;
    return () => void viewers.value--;
  }, []);
  const time = lastLogged.value.get(run.id);
  if (time === undefined) return null;
  const ago = Math.max(Math.round(clock.value - time), 0);
  return <span class="muted silence">logged {formatDuration(ago)} ago</span>;
}
