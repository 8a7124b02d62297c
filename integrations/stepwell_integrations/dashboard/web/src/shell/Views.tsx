// The menu of saved views, the open one's note, and the dialog that saves one.

import { useEffect, useRef, useState } from "preact/hooks";
import { Conflict, mayEdit } from "../data/editing";
import type { Json } from "../data/model";
import { Problem } from "../parts/blocks";
import { Button, IconButton } from "../parts/controls";
import { useDraft } from "../parts/Dialog";
import { Icon } from "../parts/Icon";
import { Markdown } from "../parts/Markdown";
import { Modal } from "../parts/Modal";
import { freshLink, page } from "../state/address";
import {
  clashOf,
  defaultView,
  deleteView,
  isChanged,
  markSeen,
  missingView,
  openView,
  saveView,
  settingsOf,
  type View,
  viewOf,
  views,
} from "../state/views";

export function ViewMenu() {
  const [isOpen, setOpen] = useState(false);
  const [saving, setSaving] = useState<{ view?: View } | null>(null);
  const whole = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!isOpen) return;
    const listening = new AbortController();
    const leave = (event: Event) => whole.current?.contains(event.target as Node) || setOpen(false);
    addEventListener("pointerdown", leave, listening);
    addEventListener("focusin", leave, listening);
    addEventListener("keydown", (event) => event.key === "Escape" && setOpen(false), listening);
    return () => listening.abort();
  }, [isOpen]);
  if (!views.value.length && !mayEdit.value) return null;
  const current = openView.value;
  const save = (view?: View) => () => {
    setOpen(false);
    setSaving({ view });
  };
  const entry = (view?: View) => (
    <a
      key={view?.name}
      href={freshLink(view?.page ?? page.value, settingsOf(view))}
      aria-current={view && view === current}
      onClick={() => {
        if (view) markSeen(view.name);
        setOpen(false);
      }}
    >
      <span class={view ? undefined : "muted"}>{view?.name ?? "Start afresh"}</span>
      {view && view === defaultView.value && <span class="badge">default</span>}
    </a>
  );
  return (
    <div class="view-menu" ref={whole}>
      <button
        type="button"
        title="Saved views"
        aria-expanded={isOpen}
        onClick={() => setOpen(!isOpen)}
      >
        <span>{current?.name ?? "Views"}</span>
        {isChanged.value && (
          <span class="unsaved" role="img" aria-label="changed" title="Changed" />
        )}
        <Icon name="chevron" />
      </button>
      {isOpen && (
        <div class="popover" tabIndex={-1}>
          <div class="options">{[...views.value.map(entry), entry()]}</div>
          {mayEdit.value && current && (
            <Button label="Save or edit this view" onClick={save(current)} />
          )}
          {mayEdit.value && <Button label="Save as a new view" icon="plus" onClick={save()} />}
        </div>
      )}
      {saving && <SaveDialog view={saving.view} onClose={() => setSaving(null)} />}
    </div>
  );
}

/** A stored view that stood in the way. Asking again replaces it. */
type Clash = { name: string; stored: Json };

function SaveDialog({ view, onClose }: { view?: View; onClose(): void }) {
  const [name, setName] = useState(view?.name ?? "");
  const [note, setNote] = useState(view?.note ?? "");
  const [isDefault, setDefault] = useState(!!view && view === defaultView.value);
  const [isDeleting, setDeleting] = useState(false);
  const [failure, setFailure] = useState("");
  const [clash, setClash] = useState<Clash>();
  const first = useRef<HTMLInputElement>(null);
  useEffect(() => first.current?.focus(), []);
  useDraft(note !== (view?.note ?? ""));

  function attempt(name: string, act: (over?: Json) => Promise<void>): void {
    const expected = name === view?.name ? undefined : null;
    act(clash?.name === name ? clash.stored : expected).then(onClose, (error: Error) => {
      const stored = error instanceof Conflict ? clashOf(error.current, name) : undefined;
      setClash(stored === undefined ? undefined : { name, stored });
      setFailure(stored === undefined ? error.message : clashText(stored, name === view?.name));
    });
  }

  const submit = (event: Event) => {
    event.preventDefault();
    attempt(name.trim(), (over) => saveView(name.trim(), note, isDefault, over));
  };
  const remove = ({ name }: View) =>
    isDeleting ? attempt(name, (over) => deleteView(name, over)) : setDeleting(true);
  const theirs = clash && viewOf(clash.name, clash.stored).note;
  return (
    <Modal title="Save view" onClose={onClose}>
      <form onSubmit={submit}>
        <p class="muted">
          It keeps this page, the filter, grouping, charts and columns, for everyone who opens the
          project.
        </p>
        <label class="field">
          Name
          <input
            ref={first}
            type="text"
            required
            pattern=".*\S.*"
            maxLength={100}
            value={name}
            onInput={(event) => setName(event.currentTarget.value)}
          />
        </label>
        <label class="field">
          Note, in Markdown
          <textarea rows={6} value={note} onInput={(event) => setNote(event.currentTarget.value)} />
        </label>
        <label class="choice">
          <input type="checkbox" checked={isDefault} onChange={() => setDefault(!isDefault)} />
          Open the project with this view
        </label>
        <Problem message={failure} />
        {theirs && theirs !== note && <pre title="The stored note">{theirs}</pre>}
        <footer>
          {view && (
            <Button
              label={isDeleting ? "Delete for everyone" : "Delete"}
              onClick={() => remove(view)}
            />
          )}
          <span class="spacer" />
          <button type="submit" class="button">
            {clash?.stored && clash.name === name.trim() ? "Replace" : "Save"}
          </button>
        </footer>
      </form>
    </Modal>
  );
}

function clashText(stored: Json, wasOpen: boolean): string {
  if (stored === null) return "Someone has deleted this view since you opened it. Save to keep it.";
  const cause = wasOpen
    ? "Someone has changed this view since you opened it."
    : "A view already has this name.";
  return `${cause} Nothing was changed. Replace it, or choose another name.`;
}

export function ViewNote() {
  const view = openView.value;
  const [hidden, setHidden] = useState<string>();
  const which = JSON.stringify([view?.name, view?.note]);
  if (missingView.value) {
    const message = `There is no saved view "${missingView.value}". It may have been deleted.`;
    return <Problem message={message} />;
  }
  if (!view?.note.trim() || view.page !== page.value || hidden === which) return null;
  return (
    <aside class="view-note" aria-label="The view's note">
      <Markdown text={view.note} />
      <IconButton label="Hide the note" icon="close" onClick={() => setHidden(which)} />
    </aside>
  );
}
