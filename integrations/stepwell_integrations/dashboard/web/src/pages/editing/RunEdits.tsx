// What can be changed on a run's own page.

import "./editing.css";
import { mayEdit } from "../../data/editing";
import { Card } from "../../parts/blocks";
import { Button, IconButton } from "../../parts/controls";
import type { OpenDialog } from "../../parts/Dialog";
import { Markdown } from "../../parts/Markdown";
import type { Run } from "../../state/project";
import { LabelDialog } from "./LabelDialog";
import { SignIn } from "./SignIn";
import { TagDialog } from "./TagDialog";

interface Props {
  run: Run;
  open: OpenDialog;
}

export function RunEdits({ run, open }: Props) {
  if (!mayEdit.value) return <SignIn />;
  const rename = () => open((close) => <LabelDialog run={run} label="name" onClose={close} />);
  const tag = () => open((close) => <TagDialog runs={[run]} onClose={close} />);
  return (
    <>
      <IconButton label="Rename" icon="pencil" onClick={rename} />
      <IconButton label="Edit tags" icon="tag" onClick={tag} />
    </>
  );
}

export function Notes({ run, open }: Props) {
  if (!run.notes && !mayEdit.value) return null;
  const write = () => open((close) => <LabelDialog run={run} label="notes" onClose={close} />);
  const button = <Button label={run.notes ? "Edit notes" : "Add notes"} onClick={write} />;
  return (
    <Card title="Notes" aside={mayEdit.value && button}>
      {run.notes && (
        <div class="notes">
          <Markdown text={run.notes} />
        </div>
      )}
    </Card>
  );
}
