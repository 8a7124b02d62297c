// A project's artifacts, joined from their four tables.

import type { Source, Tables } from "../../data/model";
import { groupBy } from "../../data/values";
import { useLoaded } from "../../parts/hooks";
import { byName, counts, source } from "../../state/project";

export type Link = Tables["run_artifact_links"];

export type Version = Tables["artifact_versions"] & {
  artifact: Tables["artifacts"];
  /** As `use_artifact` takes it: `model:v3`. */
  spec: string;
  aliases: string[];
  description: string | null;
};

export interface Shelf {
  /** By id, in the order of their names and then newest first. */
  versions: Map<number, Version>;
  links: Link[];
}

export function useShelf() {
  const names = ["artifact_versions", "run_artifact_links", "aliasChecksum"];
  const marks = names.map((name) => counts.value.get(name));
  const empty = async (): Promise<Shelf> => ({ versions: new Map(), links: [] });
  return useLoaded(() => (marks[0] ? read(source.value) : empty()), marks);
}

async function read(reader: Source): Promise<Shelf> {
  const [artifacts, stored, aliases, links, descriptions] = await Promise.all([
    reader.table("artifacts"),
    reader.table("artifact_versions"),
    reader.table("artifact_aliases"),
    reader.table("run_artifact_links"),
    reader.ask<Record<number, string | null>>("descriptions", {}),
  ]);
  const artifactsById = new Map(artifacts.map((artifact) => [artifact.id, artifact]));
  const aliasesOf = groupBy(aliases, (row) => row.artifact_version_id);
  const versions = stored.flatMap((row): Version[] => {
    const artifact = artifactsById.get(row.artifact_id);
    const aliases = (aliasesOf.get(row.id) ?? []).map(({ alias }) => alias).sort();
    const description = descriptions?.[row.id] ?? null;
    return artifact
      ? [{ ...row, artifact, aliases, description, spec: `${artifact.name}:v${row.version}` }]
      : [];
  });
  versions.sort((a, b) => byName(a.artifact.name, b.artifact.name) || b.version - a.version);
  const byId = new Map(versions.map((version) => [version.id, version]));
  return { versions: byId, links: links.filter((link) => byId.has(link.artifact_version_id)) };
}
