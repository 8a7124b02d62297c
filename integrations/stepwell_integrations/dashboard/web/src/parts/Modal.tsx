import "./Modal.css";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { IconButton } from "./controls";

/** A dialog that is open for as long as it is rendered. */
export function Modal(props: { title: string; onClose(): void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const opened = dialog.current;
    opened?.showModal();
    return () => opened?.close(); // which gives the focus back
  }, []);
  return (
    <dialog ref={dialog} class="modal" aria-label={props.title} onClose={props.onClose}>
      <header>
        <h2>{props.title}</h2>
        <IconButton label="Close" icon="close" onClick={props.onClose} />
      </header>
      {props.children}
    </dialog>
  );
}
