// Charts in sections, by the first part of their keys.

import "./charts.css";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { groupBy } from "../data/values";
import { IconButton, useFirst } from "../parts/controls";
import { formatCount } from "../parts/format";
import { Icon } from "../parts/Icon";
import { change, setting, settings, toggle } from "../state/address";
import { keysAmong, keysOf, kindOf, type Run } from "../state/project";
import type { Chart, ChartProps } from "./ChartCard";
import { HistogramCard } from "./HistogramCard";
import { MetricCard } from "./MetricCard";

export const chartOf = (key: string): Chart => ({ title: key, keys: [key] });

const NO_PREFIX = "Metrics";
const FIRST_SECTIONS = [/^Metrics$/, /^train/i, /^(val|eval)/i, /^test/i];

/** Every chart that these runs have. */
export function ChartGrid({ runs }: { runs: Run[] }) {
  const keys = keysAmong(runs, keysOf("number", "histogram"));
  return <Sections charts={keys.map(chartOf)} runs={runs} />;
}

interface SectionsProps {
  charts: Chart[];
  runs: Run[];
  system?: boolean;
  /** The sections that come first. */
  order?: RegExp[];
  actions?(chart: Chart): ComponentChildren;
}

export function Sections({
  charts,
  runs,
  system = false,
  order = FIRST_SECTIONS,
  actions,
}: SectionsProps) {
  const rank = (name: string) =>
    order.findIndex((first) => first.test(name)) + 1 || order.length + 1;
  const byPrefix = groupBy(charts, ({ title }) => /^(.+?)\//.exec(title)?.[1] ?? NO_PREFIX);
  const [sections, more] = useFirst(
    [...byPrefix].sort(([a], [b]) => rank(a) - rank(b)),
    12,
  );
  return (
    <>
      {sections.map(([name, members]) => (
        <Section key={name} name={name}>
          {members.map((chart) => (
            <AnyChart key={chart.title} {...{ chart, runs, system }} actions={actions?.(chart)} />
          ))}
        </Section>
      ))}
      {more}
    </>
  );
}

export function Section({ name, children }: { name: string; children: ComponentChildren[] }) {
  const open = !settings("closed").includes(name);
  const [shown, more] = useFirst(children, 24);
  return (
    <section class="charts">
      <h2>
        <button type="button" aria-expanded={open} onClick={() => toggle("closed", name)}>
          <Icon name="chevron" />
          {name} <span class="count">{formatCount(children.length)}</span>
        </button>
      </h2>
      {open && (
        <div class="cards">
          {shown}
          {more}
        </div>
      )}
    </section>
  );
}

/** `id` tells it from another chart with the same title. */
export function AnyChart({ id, ...props }: ChartProps & { id?: string }) {
  const { chart, system } = props;
  const Card = !system && kindOf(chart.keys[0]) === "histogram" ? HistogramCard : MetricCard;
  const enlarge = (large: string | null) => () => change({ large });
  const name = id ?? chart.title;
  const actions = (
    <>
      {props.actions}
      <IconButton label="Enlarge" icon="expand" onClick={enlarge(name)} />
    </>
  );
  return (
    <>
      <Card {...props} actions={actions} />
      {setting("large") === name && (
        <Enlarged onClose={enlarge(null)}>
          <Card
            {...props}
            actions={<IconButton label="Close" icon="close" onClick={enlarge(null)} />}
          />
        </Enlarged>
      )}
    </>
  );
}

function Enlarged({ onClose, children }: { onClose(): void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const opened = dialog.current;
    opened?.showModal();
    opened?.focus();
    return () => opened?.close(); // which gives the focus back
  }, []);
  return (
    <dialog ref={dialog} class="enlarged" closedby="any" tabIndex={-1} onClose={onClose}>
      {children}
    </dialog>
  );
}
