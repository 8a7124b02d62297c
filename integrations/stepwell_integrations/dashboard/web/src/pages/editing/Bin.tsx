// Deleting runs, and bringing them back.

import { useState } from "preact/hooks";
import { edit, mayEdit } from "../../data/editing";
import type { Binned } from "../../data/model";
import { seconds } from "../../data/values";
import { Empty, Problem } from "../../parts/blocks";
import { Button, useFirst } from "../../parts/controls";
import { Dialog } from "../../parts/Dialog";
import { formatCount, formatTime, plural } from "../../parts/format";
import { useLoaded } from "../../parts/hooks";
import { distinctName } from "../../parts/RunName";
import { link } from "../../state/address";
import { counts, type Run, source } from "../../state/project";

const NAMED = 8;

export const undelete = (runs: string[]) => edit(source.peek(), "undelete", { runs });

export function useBin(): Binned[] | undefined {
  const mark = counts.value.get("binChecksum");
  return useLoaded(async () => (mark && (await source.value.bin?.())) || [], [mark]).value;
}

/** In place of the page of a run that the project does not list. */
export function MissingRun({ id }: { id: string }) {
  const binned = useBin()?.find((each) => each.id === id);
  const [fault, setFault] = useState("");
  const all = <a href={link("runs", { run: null })}>See all runs</a>;
  if (!binned) {
    return (
      <Empty title="There is no such run" icon="warning">
        It may have been deleted, or left out of this export. {all}
      </Empty>
    );
  }
  const bringBack = () => undelete([id]).catch((error: Error) => setFault(error.message));
  return (
    <>
      <Problem message={fault} />
      <Empty title={`${binned.name} is in the bin`} icon="bin">
        It was deleted on {formatTime(seconds(binned.at))}.{" "}
        {mayEdit.value ? (
          <button type="button" class="inline" onClick={bringBack}>
            Bring it back
          </button>
        ) : (
          all
        )}
      </Empty>
    </>
  );
}

export function DeleteDialog(props: { runs: Run[]; onDone(ids: string[]): void; onClose(): void }) {
  const ended = props.runs.filter((run) => run.status !== "running");
  const [ids, live] = [ended.map(({ id }) => id), props.runs.length - ended.length];
  return (
    <Dialog
      title={`Delete ${plural(ids.length, "run")}?`}
      action={`Delete ${plural(ids.length, "run")}`}
      isHarmful
      disabled={!ids.length}
      onSubmit={() => edit(source.peek(), "delete", { runs: ids }).then(() => props.onDone(ids))}
      onClose={props.onClose}
    >
      <p>
        <b>{ended.slice(0, NAMED).map(distinctName).join(", ")}</b>
        {ended.length > NAMED && ` and ${formatCount(ended.length - NAMED)} more`}
      </p>
      {live > 0 && <p>Left alone, as still running: {plural(live, "run")}.</p>}
      <p class="muted">
        Deleted runs go to the bin, here and on any server that they are synced to. You can bring
        them back until <code>stepwell gc</code> removes them for good.
      </p>
    </Dialog>
  );
}

/** Those deleted last come first, and are ticked. */
export function BinDialog({ binned, onClose }: { binned: Binned[]; onClose(): void }) {
  const sorted = binned.toSorted((a, b) => (a.at === b.at ? 0 : a.at < b.at ? 1 : -1));
  const idsOf = (runs: Binned[]) => new Set(runs.map(({ id }) => id));
  const [ticked, setTicked] = useState(() => idsOf(sorted.filter(({ at }) => at === sorted[0].at)));
  const [shown, more] = useFirst(sorted, 100);
  const flip = (id: string) => {
    const next = new Set(ticked);
    setTicked(next.delete(id) ? next : next.add(id));
  };
  return (
    <Dialog
      title="Bin"
      action={`Bring back ${plural(ticked.size, "run")}`}
      disabled={!ticked.size}
      onSubmit={() => undelete([...ticked])}
      onClose={onClose}
    >
      <p class="muted">
        These stay until <code>stepwell gc</code> removes them for good.
      </p>
      <div class="options">
        {shown.map(({ id, name, at }) => (
          <label key={id}>
            <input type="checkbox" checked={ticked.has(id)} onChange={() => flip(id)} />
            {name}
            <span class="muted">{formatTime(seconds(at))}</span>
          </label>
        ))}
        {more}
      </div>
      <div>
        <Button
          label={ticked.size ? "Untick all" : "Tick all"}
          onClick={() => setTicked(idsOf(ticked.size ? [] : binned))}
        />
      </div>
    </Dialog>
  );
}
