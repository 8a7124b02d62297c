// Pieces that several pages are made of.

import type { ComponentChildren } from "preact";
import type { Json } from "../data/model";
import type { Status } from "../data/run";
import { link } from "../state/address";
import { type Run, runsById } from "../state/project";
import { useFirst } from "./controls";
import { exactText } from "./format";
import { Icon, type IconName } from "./Icon";
import { distinctName, RunName } from "./RunName";

interface Parent {
  children?: ComponentChildren;
}

export function Empty(props: Parent & { title: string; code?: string; icon?: IconName }) {
  return (
    <div class="empty">
      <Icon name={props.icon ?? "chart"} />
      <h2>{props.title}</h2>
      {props.children && <p>{props.children}</p>}
      {props.code && <pre>{props.code}</pre>}
    </div>
  );
}

export function Problem({ message }: { message?: string | null }) {
  if (!message) return null;
  return (
    <p class="problem" role="alert">
      <Icon name="warning" />
      <span>
        {message.split("`").map((part, at) => (at % 2 ? <code key={part}>{part}</code> : part))}
      </span>
    </p>
  );
}

export function Card(props: Parent & { title: ComponentChildren; aside?: ComponentChildren }) {
  return (
    <section class="card">
      <header>
        <h3>{props.title}</h3>
        {props.aside}
      </header>
      {props.children}
    </section>
  );
}

export const Dot = ({ colour }: { colour: string }) => (
  <span class="dot" style={{ background: colour }} />
);

export function RunLink({ run }: { run: Run }) {
  const name = distinctName(run);
  return (
    <a class="run-link" href={link("run", { run: run.id })} title={name} aria-label={name}>
      <Dot colour={run.colour} />
      <RunName run={run} />
    </a>
  );
}

/** A run that may be in another project, or deleted. */
export function RunById({ id, name }: { id: string | null; name?: string | null }) {
  const run = runsById.value.get(id ?? "");
  return run ? <RunLink run={run} /> : <span class="muted">{name ?? id ?? "–"}</span>;
}

export const StatusBadge = ({ status }: { status: Status | "diverged" }) => (
  <span class={`badge ${status}`}>{status}</span>
);

export const Tags = ({ names }: { names: string[] }) => (
  <span class="tags">
    {names.map((name) => (
      <span key={name} class="badge">
        {name}
      </span>
    ))}
  </span>
);

export type Fact = [name: string, value: ComponentChildren];

export function Facts({ rows }: { rows: Fact[] }) {
  const [shown, more] = useFirst(rows, 60);
  if (!rows.length) return <p class="note">None</p>;
  return (
    <>
      <dl class="facts">
        {shown.map(([name, value], at) => (
          <div key={`${at} ${name}`}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      {more}
    </>
  );
}

export const asFacts = (values: Iterable<[string, Json]>): [string, string][] =>
  [...values].map(([name, value]) => [name, exactText(value)]);
