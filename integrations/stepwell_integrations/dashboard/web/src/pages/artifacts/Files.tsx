import { useState } from "preact/hooks";
import type { ArtifactFile } from "../../data/model";
import { Card, Problem } from "../../parts/blocks";
import { formatBytes, plural } from "../../parts/format";
import { Clipped, type Column, Grid } from "../../parts/Grid";
import { useLoaded } from "../../parts/hooks";
import { Download } from "../../parts/MediaFile";
import { source } from "../../state/project";
import type { Version } from "./shelf";

const SEARCHABLE_FROM = 10;

export function Files({ version }: { version: Version }) {
  const [search, setSearch] = useState("");
  const { value: files, error } = useLoaded(
    () => source.value.manifest(version.artifact.name, version),
    [version.id],
  );
  const found = files?.filter(({ path }) => path.toLowerCase().includes(search.toLowerCase()));
  const finder = (files?.length ?? 0) >= SEARCHABLE_FROM && (
    <input
      type="search"
      aria-label="Find files"
      placeholder="Find files"
      onInput={(event) => setSearch(event.currentTarget.value)}
    />
  );
  return (
    <Card title={found ? plural(found.length, "file") : "Files"} aside={finder}>
      <Problem message={error} />
      {found?.length ? <Grid label="Files" rows={found} columns={COLUMNS} /> : null}
    </Card>
  );
}

const COLUMNS: Column<ArtifactFile>[] = [
  {
    id: "path",
    label: "Path",
    value: (file) => file.path,
    cell: (file) => <Clipped text={file.path} />,
  },
  { id: "size", label: "Size", value: (file) => file.size, cell: (file) => formatBytes(file.size) },
  {
    id: "place",
    label: "File",
    value: (file) => file.ref,
    cell({ ref, digest, path }) {
      if (ref) return <Clipped text={ref} />;
      const url = source.value.blobUrl(digest ?? "", path.split("/").at(-1) ?? "");
      if (!url) return <span class="muted">Not in this export</span>;
      return <Download url={url} name={path} label={`Download ${path}`} />;
    },
  },
];
