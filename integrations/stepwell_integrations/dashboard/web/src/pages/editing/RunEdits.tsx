// What can be changed on a run's own page.

import "./editing.css";
import { mayEdit } from "../../data/editing";
import { Card } from "../../parts/blocks";
import { Button, IconButton } from "../../parts/controls";
import { useDialog } from "../../parts/Dialog";
import { Markdown } from "../../parts/Markdown";
import type { Run } from "../../state/project";
import { LabelDialog } from "./LabelDialog";
import { SignIn } from "./SignIn";
import { TagDialog } from "./TagDialog";

export function RunEdits({ run }: { run: Run }) {
  const [dialog, open] = useDialog();
  if (!mayEdit.value) return <SignIn />;
  const rename = () => open((close) => <LabelDialog run={run} label="name" onClose={close} />);
  const tag = () => open((close) => <TagDialog runs={[run]} onClose={close} />);
  return (
    <>
      <IconButton label="Rename" icon="pencil" onClick={rename} />
      <IconButton label="Edit tags" icon="tag" onClick={tag} />
      {dialog}
    </>
  );
}

export function Notes({ run }: { run: Run }) {
  const [dialog, open] = useDialog();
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
      {dialog}
    </Card>
  );
}
