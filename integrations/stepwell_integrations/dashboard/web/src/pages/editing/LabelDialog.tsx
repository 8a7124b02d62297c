// Edits a run's name or its notes. If someone else has changed it meanwhile, both texts are shown.

import { useState } from "preact/hooks";
import { Conflict, edit } from "../../data/editing";
import { Problem } from "../../parts/blocks";
import { Button } from "../../parts/controls";
import { Dialog, TextField, useDraft } from "../../parts/Dialog";
import { Markdown } from "../../parts/Markdown";
import { project, type Run, source } from "../../state/project";

const WORDS = {
  name: { title: "Rename this run", field: "Name" },
  notes: { title: "Notes on this run", field: "Notes" },
};

/** What was typed in dialogs that were never closed, as when Back left the page. */
const drafts = new Map<string, { first: string; value: string }>();

export function LabelDialog(props: { run: Run; label: "name" | "notes"; onClose(): void }) {
  const { run, label, onClose } = props;
  const [key, stored] = [JSON.stringify([project.peek(), run.id, label]), run[label] ?? ""];
  const [{ first, value }, setDraft] = useState(
    drafts.get(key) ?? { first: stored, value: stored },
  );
  const [theirs, setTheirs] = useState<string | null>(null);
  const [isPreviewed, setPreviewed] = useState(false);
  const isNotes = label === "notes";
  useDraft(isNotes && value !== first);

  function setValue(value: string): void {
    drafts.set(key, { first, value });
    setDraft({ first, value });
  }

  function close(): void {
    drafts.delete(key);
    onClose();
  }

  async function save(): Promise<boolean> {
    const keys = { [label]: { seen: theirs ?? first, value: isNotes ? value : value.trim() } };
    try {
      await edit(source.peek(), "labels", { run: run.id, keys });
      return true;
    } catch (error) {
      if (!(error instanceof Conflict)) throw error;
      setTheirs(String(error.current[label] ?? ""));
      return false;
    }
  }

  return (
    <Dialog
      title={WORDS[label].title}
      action={theirs === null ? "Save" : "Replace theirs"}
      onSubmit={save}
      onClose={close}
    >
      {isPreviewed ? (
        <div class="preview">
          <Markdown text={value} />
        </div>
      ) : (
        <TextField
          label={WORDS[label].field}
          value={value}
          onInput={setValue}
          hint={isNotes ? "Markdown" : undefined}
          lines={isNotes ? 10 : undefined}
        />
      )}
      {isNotes && (
        <div>
          <Button
            label="Preview"
            pressed={isPreviewed}
            onClick={() => setPreviewed(!isPreviewed)}
          />
        </div>
      )}
      {theirs !== null && (
        <>
          <Problem message="Someone else has saved this meanwhile, so yours was not saved. Take what you need from theirs, or cancel to keep it." />
          <pre class="theirs">{theirs || "(nothing)"}</pre>
        </>
      )}
    </Dialog>
  );
}
