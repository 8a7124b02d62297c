// Keyboard shortcuts, and the dialog that lists them.

import { createRef } from "preact";
import { IconButton } from "../parts/controls";
import { switchTheme } from "../state/theme";
import { sidebarOpen, switchSidebar } from "./Sidebar";

const dialog = createRef<HTMLDialogElement>();
export const showShortcuts = () => dialog.current?.showModal();

const focus = (selector: string) => document.querySelector<HTMLElement>(selector)?.focus();

function focusFilter(): void {
  sidebarOpen.value = true;
  setTimeout(() => focus(".sidebar input[type=search]"));
}

const SHORTCUTS: [key: string, meaning: string, action?: () => void][] = [
  ["1 … 9", "Go to a page"],
  ["/", "Search this page", () => focus("main input[type=search]")],
  ["f", "Filter runs", focusFilter],
  ["b", "Show or hide the run list", switchSidebar],
  ["t", "Switch the theme", switchTheme],
  ["← →", "In a chart: read values"],
  ["+ −", "In a chart: zoom in and out"],
  ["0", "In a chart: reset the zoom"],
  ["Esc", "Close, or leave a field"],
  ["?", "Show this list", showShortcuts],
];

export function listenForKeys(): void {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    const target = event.target as HTMLElement;
    if (target.matches("input:not([type=checkbox], [type=range]), textarea, select")) {
      if (event.key === "Escape") target.blur();
      return;
    }
    const action = SHORTCUTS.find(([key]) => key === event.key)?.[2];
    if (action) {
      event.preventDefault();
      action();
    } else if (/^[1-9]$/.test(event.key)) {
      document.querySelectorAll<HTMLElement>(".top nav a")[Number(event.key) - 1]?.click();
    }
  });
}

export function Shortcuts() {
  return (
    <dialog ref={dialog} class="shortcuts" aria-label="Keyboard shortcuts">
      <header>
        <h2>Keyboard shortcuts</h2>
        <IconButton label="Close" icon="close" onClick={() => dialog.current?.close()} />
      </header>
      {SHORTCUTS.map(([key, meaning]) => (
        <p key={key}>
          {meaning} <kbd>{key}</kbd>
        </p>
      ))}
    </dialog>
  );
}
