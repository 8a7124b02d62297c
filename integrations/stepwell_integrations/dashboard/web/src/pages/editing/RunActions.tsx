// What can be done to the ticked runs. Only those that the filter finds are affected.

import "./editing.css";
import { useState } from "preact/hooks";
import { edit, mayEdit } from "../../data/editing";
import { Problem } from "../../parts/blocks";
import { Button } from "../../parts/controls";
import { useDialog } from "../../parts/Dialog";
import { formatCount, plural } from "../../parts/format";
import { change } from "../../state/address";
import { runs, source } from "../../state/project";
import { filteredRuns, HIDDEN, isHidden, isShown } from "../../state/selection";
import { BinDialog, DeleteDialog, undelete, useBin } from "./Bin";
import { SignIn } from "./SignIn";
import { TagDialog } from "./TagDialog";

interface Done {
  text: string;
  undo(): Promise<unknown>;
}

export function RunActions() {
  const hidden = runs.value.filter(isHidden).length;
  return (
    <div class="run-actions">
      {mayEdit.value ? <Edits /> : <SignIn />}
      {hidden > 0 && (
        <Button
          label={`Hidden (${formatCount(hidden)})`}
          onClick={() => change({ filter: `tag=${HIDDEN}` })}
        />
      )}
    </div>
  );
}

function Edits() {
  const [dialog, open] = useDialog();
  const [done, setDone] = useState<Done | null>(null);
  const [fault, setFault] = useState("");
  const ticked = filteredRuns.value.filter(isShown);
  const unhides = ticked.length > 0 && ticked.every(isHidden);

  function attempt(action: Promise<unknown>, outcome: Done | null): void {
    setFault("");
    action.then(
      () => setDone(outcome),
      (error) => setFault(error.message),
    );
  }

  function switchHidden(): void {
    const ids = ticked.filter((run) => isHidden(run) === unhides).map(({ id }) => id);
    const hide = (on: boolean) =>
      edit(source.peek(), "tags", { runs: ids, [on ? "add" : "remove"]: [HIDDEN] });
    const text = `${unhides ? "Unhid" : "Hid"} ${plural(ids.length, "run")}.`;
    attempt(hide(!unhides), { text, undo: () => hide(unhides) });
  }

  const onDeleted = (ids: string[]) =>
    setDone({ text: `Deleted ${plural(ids.length, "run")}.`, undo: () => undelete(ids) });

  return (
    <>
      <fieldset disabled={!ticked.length} aria-label="Edit the ticked runs">
        <span class="muted">{formatCount(ticked.length)} ticked</span>
        <Button
          label="Tag"
          icon="tag"
          onClick={() => open((close) => <TagDialog runs={ticked} onClose={close} />)}
        />
        <Button label={unhides ? "Unhide" : "Hide"} icon="hide" onClick={switchHidden} />
        <Button
          label="Delete"
          icon="bin"
          onClick={() =>
            open((close) => <DeleteDialog runs={ticked} onDone={onDeleted} onClose={close} />)
          }
        />
      </fieldset>
      <span class="spacer" aria-live="polite">
        {done && (
          <>
            {done.text}{" "}
            <button type="button" class="inline" onClick={() => attempt(done.undo(), null)}>
              Undo
            </button>
          </>
        )}
      </span>
      <BinButton />
      <Problem message={fault} />
      {dialog}
    </>
  );
}

function BinButton() {
  const [dialog, open] = useDialog();
  const binned = useBin();
  return (
    <>
      {!!binned?.length && (
        <Button
          label={`Bin (${formatCount(binned.length)})`}
          onClick={() => open((close) => <BinDialog binned={binned} onClose={close} />)}
        />
      )}
      {dialog}
    </>
  );
}
