// Sorts the runs and versions around one version into columns, so that links point to the right.

import { groupBy } from "../../data/values";
import type { Link } from "./shelf";

export interface Node {
  id: string;
  /** Any link that reaches it. */
  link: Link;
}

const runEnd = (link: Link) => `run ${link.run_id ?? link.run_name}`;
export const versionEnd = (link: Link) => `version ${link.artifact_version_id}`;
export const endsOf = (link: Link) =>
  link.direction === "input" ? [versionEnd(link), runEnd(link)] : [runEnd(link), versionEnd(link)];

/**
 * The nodes at each distance from the start, going with the links (0) or against them (1).
 * Each is as far away as the longest way to it. Those in `taken` are passed over, and it gains all.
 */
export function layers(links: Link[], start: Node, side: 0 | 1, taken: Set<string>): Node[][] {
  const onward = groupBy(links, (link) => endsOf(link)[side]);
  const next = ({ id }: Node) =>
    (onward.get(id) ?? []).map((link) => ({ id: endsOf(link)[1 - side], link }));

  // In the reverse of the order in which a search leaves them, only a cycle's links point back.
  const left: Node[] = [];
  for (const path = [{ node: start, waiting: next(start) }]; path.length; ) {
    const { node, waiting } = path[path.length - 1];
    const child = waiting.pop();
    if (!child) left.push(path.pop()?.node ?? node);
    else if (!taken.has(child.id)) {
      taken.add(child.id);
      path.push({ node: child, waiting: next(child) });
    }
  }
  const distances = new Map<string, number>();
  const found: Node[][] = [];
  for (const node of left.reverse()) {
    const distance = distances.get(node.id) ?? 0;
    found[distance] ??= [];
    found[distance].push(node);
    for (const { id } of next(node))
      distances.set(id, Math.max(distances.get(id) ?? 0, distance + 1));
  }
  return found.slice(1);
}
