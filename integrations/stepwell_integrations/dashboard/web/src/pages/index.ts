// Every page, in the order of the navigation.

import type { ComponentType } from "preact";
import { library } from "../data/library";
import type { Kind } from "../data/model";
import { alerts, counts, keysOf } from "../state/project";
import { Alerts } from "./Alerts";
import { Artifacts } from "./Artifacts";
import { Charts } from "./Charts";
import { Compare } from "./Compare";
import { Logs } from "./Logs";
import { exportedOutputs } from "./logs/output";
import { Media } from "./Media";
import { Projects } from "./Projects";
import { Reports } from "./Reports";
import { RunPage } from "./Run";
import { Runs } from "./Runs";
import { Sql } from "./Sql";
import { Sweep } from "./Sweep";
import { System } from "./System";
import { Tables } from "./Tables";
import { Traces } from "./Traces";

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
  /** Whether it is about the server's whole folder, and needs no open project. */
  standsAlone?: boolean;
  /** A number beside the label. */
  count?(): number;
}

const logs = (kind: Kind) => () => keysOf(kind).length > 0;
const hasOutput = () => library.live || exportedOutputs.value.length > 0;

export const PAGES: Page[] = [
  { id: "charts", label: "Charts", view: Charts, sidebar: true },
  { id: "runs", label: "Runs", view: Runs },
  { id: "run", label: "Run", view: RunPage, under: "runs" },
  { id: "compare", label: "Compare", view: Compare, sidebar: true },
  { id: "sweep", label: "Sweep", view: Sweep },
  { id: "system", label: "System", view: System, sidebar: true },
  { id: "logs", label: "Logs", view: Logs, listed: hasOutput },
  { id: "media", label: "Media", view: Media, sidebar: true },
  { id: "tables", label: "Tables", view: Tables, sidebar: true, listed: logs("table") },
  { id: "reports", label: "Reports", view: Reports, sidebar: true, listed: logs("report") },
  { id: "traces", label: "Traces", view: Traces, listed: () => !!counts.value.get("traces") },
  { id: "artifacts", label: "Artifacts", view: Artifacts },
  { id: "alerts", label: "Alerts", view: Alerts, count: () => alerts.value.length },
  { id: "sql", label: "SQL", view: Sql, listed: () => library.live },
  { id: "projects", label: "Projects", view: Projects, under: "projects", standsAlone: true },
];
