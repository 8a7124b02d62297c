// What led to a version, on its left, and what follows from it, on its right.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { groupBy } from "../../data/values";
import { RunById } from "../../parts/blocks";
import { Button } from "../../parts/controls";
import { formatCount } from "../../parts/format";
import type { Link, Shelf, Version } from "./shelf";
import { VersionLink } from "./VersionLink";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [150, 30, 190, 38];

interface Node {
  id: string;
  /** Any link that reaches it. */
  link: Link;
}

const runEnd = (link: Link) => `run ${link.run_id ?? link.run_name}`;
const versionEnd = (link: Link) => `version ${link.artifact_version_id}`;
const endsOf = (link: Link) =>
  link.direction === "input" ? [versionEnd(link), runEnd(link)] : [runEnd(link), versionEnd(link)];

/** The nodes at each distance from the start, going with the links (0) or against them (1). */
function layers(links: Link[], start: string, side: 0 | 1, seen: Set<string>): Node[][] {
  const onward = groupBy(links, (link) => endsOf(link)[side]);
  const found: Node[][] = [];
  for (let ids = [start]; ; ) {
    const layer = ids
      .flatMap((id) => onward.get(id) ?? [])
      .map((link) => ({ id: endsOf(link)[1 - side], link }))
      .filter(({ id }) => !seen.has(id) && seen.add(id));
    if (!layer.length) return found;
    found.push(layer);
    ids = layer.map(({ id }) => id);
  }
}

export function Lineage({ shelf, version }: { shelf: Shelf; version: Version }) {
  const [most, setMost] = useState(8);
  const box = useRef<HTMLDivElement>(null);
  const own = shelf.links.find((link) => link.artifact_version_id === version.id);
  const start = `version ${version.id}`;
  const seen = new Set([start]);
  const before = layers(shelf.links, start, 1, seen).slice(0, most).reverse();
  const after = layers(shelf.links, start, 0, seen).slice(0, most);
  useLayoutEffect(() => {
    box.current?.scrollTo({ left: before.length * ACROSS - (box.current.clientWidth - WIDTH) / 2 });
  }, [before.length]);
  if (!own) return <p class="note">No run is linked to this version.</p>;

  const whole = [...before, [{ id: start, link: own }], ...after];
  const columns = whole.map((layer) => layer.slice(0, most));
  const tallest = Math.max(...columns.map((column) => column.length));
  const nodes = columns.flatMap((column, across) =>
    column.map((node, down) => {
      const top = (down + (tallest - column.length) / 2) * DOWN;
      return { ...node, left: across * ACROSS, top };
    }),
  );
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const curves = shelf.links.map((link) => {
    const [from, to] = endsOf(link).map((id) => byId.get(id));
    if (!from || !to || from.left >= to.left) return "";
    const [x, bend] = [from.left + WIDTH, to.left - (ACROSS - WIDTH) / 2];
    const [y1, y2] = [from.top + HEIGHT / 2, to.top + HEIGHT / 2];
    return `M${x} ${y1}H${to.left - ACROSS + WIDTH}C${bend} ${y1} ${bend} ${y2} ${to.left} ${y2}m-5-3l5 3l-5 3`;
  });
  const size = {
    width: `${(columns.length - 1) * ACROSS + WIDTH}px`,
    height: `${(tallest - 1) * DOWN + HEIGHT}px`,
  };
  const left = seen.size - nodes.length;
  return (
    <>
      <div class="lineage" ref={box}>
        <div style={size}>
          <svg style={size} aria-hidden="true">
            <path d={curves.join("")} />
          </svg>
          {nodes.map(({ id, link, left, top }) => {
            const linked = id === versionEnd(link) && shelf.versions.get(link.artifact_version_id);
            const place = { translate: `${left}px ${top}px`, width: `${WIDTH}px` };
            return (
              <div key={id} class="node" style={place} aria-current={id === start}>
                {linked ? (
                  <VersionLink version={linked} />
                ) : (
                  <RunById id={link.run_id} name={link.run_name} />
                )}
              </div>
            );
          })}
        </div>
      </div>
      {left > 0 && (
        <div class="more">
          <Button
            label={`Show more (${formatCount(left)} left)`}
            onClick={() => setMost(2 * most)}
          />
        </div>
      )}
    </>
  );
}
