// Charts in sections.

import "./charts.css";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { IconButton, useFirst } from "../parts/controls";
import { formatCount } from "../parts/format";
import { Icon } from "../parts/Icon";
import { change, setting, settings, toggle } from "../state/address";
import { keysAmong, keysOf, kindOf, type Run } from "../state/project";
import type { Chart, ChartProps } from "./ChartCard";
import { HistogramCard } from "./HistogramCard";
import { KeyMapCard } from "./KeyMapCard";
import { arranged, type Section } from "./layout";
import { MetricCard } from "./MetricCard";

/** Every chart that these runs have. */
export function ChartGrid({ runs }: { runs: Run[] }) {
  return (
    <Sections sections={arranged(keysAmong(runs, keysOf("number", "histogram")))} runs={runs} />
  );
}

interface Props {
  runs: Run[];
  system?: boolean;
  actions?(chart: Chart): ComponentChildren;
}

const idOf = (chart: Chart) => chart.id ?? chart.title;
const enlarge = (large: string | null) => () => change({ large });

export function Sections({ sections, ...props }: Props & { sections: Section[] }) {
  const [shown, more] = useFirst(
    sections.filter(({ charts, folded }) => charts.length && !folded),
    12,
  );
  const folded = sections.filter(({ charts, folded }) => charts.length && folded);
  const view = (section: Section) => <SectionView key={section.name} {...section} {...props} />;
  const wanted = setting("large");
  const large = wanted && sections.flatMap(({ charts }) => charts).find((c) => idOf(c) === wanted);
  return (
    <>
      {shown.map(view)}
      {more}
      {folded.map(view)}
      {large && (
        <Enlarged onClose={enlarge(null)}>
          <AnyChart
            {...{ chart: large, runs: props.runs, system: !!props.system }}
            actions={<IconButton label="Close" icon="close" onClick={enlarge(null)} />}
          />
        </Enlarged>
      )}
    </>
  );
}

/** `closed` lists the sections that are not as they start. */
function SectionView({ name, charts, folded, runs, system = false, actions }: Props & Section) {
  const open = settings("closed").includes(name) === !!folded;
  const [shown, more] = useFirst(charts, 24);
  const buttons = (chart: Chart) => (
    <>
      {actions?.(chart)}
      <IconButton label="Enlarge" icon="expand" onClick={enlarge(idOf(chart))} />
    </>
  );
  return (
    <section class="charts">
      <h2>
        <button type="button" aria-expanded={open} onClick={() => toggle("closed", name)}>
          <Icon name="chevron" />
          {name} <span class="count">{formatCount(charts.length)}</span>
        </button>
      </h2>
      {open && (
        <div class="cards">
          {shown.map((chart) => (
            <AnyChart key={idOf(chart)} {...{ chart, runs, system }} actions={buttons(chart)} />
          ))}
          {more}
        </div>
      )}
    </section>
  );
}

function AnyChart(props: ChartProps) {
  const { chart, system } = props;
  if (chart.view === "heat") return <KeyMapCard {...props} />;
  const Card = !system && kindOf(chart.keys[0]) === "histogram" ? HistogramCard : MetricCard;
  return <Card {...props} />;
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
