// Every page, in the order of the navigation.

import type { ComponentType } from "preact";
import { Charts } from "./Charts";
import { System } from "./System";

export interface Page {
  /** As in the address: `#/charts`. */
  id: string;
  label: string;
  view: ComponentType;
  /** Whether the page follows the sidebar's choice of runs. */
  sidebar?: boolean;
  /** Whether it has a tab now. An address reaches it either way. */
  listed?(): boolean;
  /** The tab that stands for a page without one. */
  under?: string;
  /** A number beside the label. */
  count?(): number;
}

export const PAGES: Page[] = [
  { id: "charts", label: "Charts", view: Charts, sidebar: true },
  { id: "system", label: "System", view: System, sidebar: true },
];
