// A form in a dialog. It stays open, with what was typed, until its edit has been saved.

import "./Dialog.css";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Problem } from "./blocks";
import { Button } from "./controls";

interface Props {
  title: string;
  /** The label of the button that submits. */
  action: string;
  isHarmful?: boolean;
  disabled?: boolean;
  /** Resolves to false if the dialog is to stay open. */
  onSubmit(): Promise<unknown>;
  onClose(): void;
  children?: ComponentChildren;
}

export function Dialog(props: Props) {
  const { title, action, isHarmful, disabled, onSubmit, onClose, children } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const [isBusy, setBusy] = useState(false);
  const [fault, setFault] = useState("");
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (isBusy || disabled) return;
    setBusy(true);
    setFault("");
    const isDone = await onSubmit().catch((error: Error) => {
      setFault(error.message);
      return false;
    });
    setBusy(false);
    if (isDone !== false) close();
  }

  function onKeyDown(event: KeyboardEvent): void {
    event.stopPropagation(); // the page's shortcuts would leave the dialog behind
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit(event);
  }

  return (
    <dialog ref={dialog} class="form" aria-label={title} onClose={onClose} onKeyDown={onKeyDown}>
      <form onSubmit={submit}>
        <h2>{title}</h2>
        {children}
        <Problem message={fault} />
        <footer>
          <Button label="Cancel" onClick={close} />
          <button
            type="submit"
            class={`button ${isHarmful ? "harmful" : "primary"}`}
            disabled={isBusy || disabled}
          >
            {action}
          </button>
        </footer>
      </form>
    </dialog>
  );
}

/** Asks before Escape, a reload or closing the tab throws away what was typed in a dialog. */
export function useDraft(isUnsaved: boolean): void {
  useLayoutEffect(() => {
    if (!isUnsaved) return;
    const listening = new AbortController();
    const options = { signal: listening.signal, capture: true };
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== "Escape" || confirm("Discard what you have typed?")) return;
      event.preventDefault();
      event.stopPropagation();
    };
    addEventListener("keydown", onKey, options);
    addEventListener("beforeunload", (event) => event.preventDefault(), options);
    return () => listening.abort();
  }, [isUnsaved]);
}

interface FieldProps {
  label: string;
  value: string;
  onInput(value: string): void;
  hint?: string;
  lines?: number;
  isSecret?: boolean;
}

export function TextField({ label, value, onInput, hint, lines, isSecret }: FieldProps) {
  const shared = {
    value,
    "aria-label": label,
    placeholder: hint,
    onInput: (event: Event) => onInput((event.currentTarget as HTMLInputElement).value),
  };
  return (
    <div class="field">
      <span aria-hidden="true">{label}</span>
      {lines ? (
        <textarea rows={lines} {...shared} />
      ) : isSecret ? (
        <input type="password" {...shared} />
      ) : (
        <input type="text" spellcheck={false} autocomplete="off" {...shared} />
      )}
    </div>
  );
}

export type OpenDialog = (make: (close: () => void) => ComponentChildren) => void;

/** Gives the open dialog, and what opens one. `make` is given the function that closes it. */
export function useDialog() {
  const [shown, show] = useState<ComponentChildren>(null);
  const open: OpenDialog = (make) => show(make(() => show(null)));
  return [shown, open] as const;
}
