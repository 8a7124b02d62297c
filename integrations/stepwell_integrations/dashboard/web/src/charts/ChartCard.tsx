// The card around any chart. Its chart exists only while it is in or near the window.

import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { Problem } from "../parts/blocks";
import { IconButton } from "../parts/controls";
import { useInView, useSize } from "../parts/hooks";
import type { Run } from "../state/project";
import { type Legend, saveImage } from "./saving";

export interface Chart {
  title: string;
  keys: string[];
  unit?: string;
  /** Tells it from another chart with the same title. */
  id?: string;
  /** How it shows all the keys that a search found. */
  view?: "lines" | "heat";
}

export interface ChartProps {
  chart: Chart;
  runs: Run[];
  system: boolean;
  /** The buttons that depend on where the chart stands. */
  actions: ComponentChildren;
}

interface Props extends Pick<ChartProps, "chart" | "actions"> {
  tools?: ComponentChildren;
  onCsv(): Promise<void>;
  body(legend: Legend, width: number): ComponentChildren;
}

export function ChartCard({ chart: { title, unit, view }, actions, tools, onCsv, body }: Props) {
  const card = useRef<HTMLElement>(null);
  const inView = useInView(card);
  const [width, height] = useSize(card);
  const legend = useRef<Legend>({ entries: [], axis: "" }).current;
  const [failure, setFailure] = useState("");
  const attempt = (save: () => Promise<void>) => () =>
    save().then(
      () => setFailure(""),
      (error) => setFailure(error.message),
    );
  const onImage = () => saveImage(title, card.current as HTMLElement, legend);
  return (
    <section
      class={view ? "card chart wide" : "card chart"}
      ref={card}
      aria-label={title}
      style={inView || !height ? {} : { height: `${height + 2}px` }}
    >
      <header>
        <h3 title={title}>
          {title} {unit && <span class="muted">{unit}</span>}
        </h3>
        <div class="actions">
          {tools}
          <IconButton label="Save as image" icon="image" onClick={attempt(onImage)} />
          <IconButton label="Save as CSV" icon="download" onClick={attempt(onCsv)} />
          {actions}
        </div>
      </header>
      <Problem message={failure} />
      {inView && width > 0 && body(legend, width)}
    </section>
  );
}
