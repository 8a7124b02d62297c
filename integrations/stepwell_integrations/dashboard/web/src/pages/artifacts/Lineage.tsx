// What led to a version, on its left, and what follows from it, on its right.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { RunById } from "../../parts/blocks";
import { Button } from "../../parts/controls";
import { formatCount } from "../../parts/format";
import { endsOf, layers, type Node, versionEnd } from "./layers";
import type { Link, Shelf, Version } from "./shelf";
import { VersionLink } from "./VersionLink";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [150, 30, 190, 38];

/** A link that skips a column gets a lane in it, so that it passes behind no node. */
function placed(columns: Node[][], links: Link[]) {
  const across = new Map(columns.flatMap((column, at) => column.map(({ id }) => [id, at])));
  const slots = columns.map((column) => new Map(column.map(({ id }, down) => [id, down])));
  const routes = links.flatMap((link) => {
    const [from, to] = endsOf(link);
    const [first, last] = [across.get(from), across.get(to)];
    if (first === undefined || last === undefined) return [];
    const way = Math.sign(last - first);
    const passed = Array.from({ length: Math.abs(last - first) }, (_, at) => first + at * way);
    for (const at of passed) if (!slots[at].has(from)) slots[at].set(from, slots[at].size);
    return [
      { link, way, stops: [...passed.map((at) => ({ at, id: from })), { at: last, id: to }] },
    ];
  });
  const tallest = Math.max(...slots.map(({ size }) => size));
  const placeOf = (at: number, id: string) => ({
    left: at * ACROSS,
    top: ((slots[at].get(id) ?? 0) + (tallest - slots[at].size) / 2) * DOWN,
  });
  return {
    tallest,
    nodes: columns.flatMap((column, at) => column.map((n) => ({ ...n, ...placeOf(at, n.id) }))),
    arrows: routes.map(({ link, way, stops }) => ({
      link,
      path: arrow(
        stops.map(({ at, id }) => placeOf(at, id)),
        way,
      ),
    })),
  };
}

/** One that closes a cycle points to the left, a little lower. */
function arrow(stops: { left: number; top: number }[], way: number): string {
  const [enter, leave] = way > 0 ? [0, WIDTH] : [WIDTH, 0];
  const yOf = (at: number) => stops[at].top + HEIGHT / 2 + (way > 0 ? 0 : 8);
  const pieces = stops.slice(1).map(({ left }, at) => {
    const [from, to] = [stops[at].left + leave, left + enter];
    const bend = (from + to) / 2;
    return `H${from}C${bend} ${yOf(at)} ${bend} ${yOf(at + 1)} ${to} ${yOf(at + 1)}`;
  });
  const head = `m${-5 * way} -3l${5 * way} 3l${-5 * way} 3`;
  return `M${stops[0].left + leave} ${yOf(0)}${pieces.join("")}${head}`;
}

export function Lineage({ shelf, version }: { shelf: Shelf; version: Version }) {
  const [most, setMost] = useState(8);
  const box = useRef<HTMLDivElement>(null);
  const own = shelf.links.find((link) => link.artifact_version_id === version.id);
  const start = own && { id: versionEnd(own), link: own };
  const seen = new Set(start && [start.id]);
  const near = (side: 0 | 1) =>
    start ? layers(shelf.links, start, side, seen).slice(0, most) : [];
  const [before, after] = [near(1).reverse(), near(0)];
  useLayoutEffect(() => {
    box.current?.scrollTo({ left: before.length * ACROSS - (box.current.clientWidth - WIDTH) / 2 });
  }, [before.length]);
  if (!start) return <p class="note">No run is linked to this version.</p>;

  const columns = [...before, [start], ...after].map((layer) => layer.slice(0, most));
  const { nodes, arrows, tallest } = placed(columns, shelf.links);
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
            {arrows.map(({ link, path }) => (
              <path key={endsOf(link).join()} d={path} />
            ))}
          </svg>
          {nodes.map(({ id, link, left, top }) => {
            const linked = id === versionEnd(link) && shelf.versions.get(link.artifact_version_id);
            const place = { translate: `${left}px ${top}px`, width: `${WIDTH}px` };
            return (
              <div key={id} class="node" style={place} aria-current={id === start.id}>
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
