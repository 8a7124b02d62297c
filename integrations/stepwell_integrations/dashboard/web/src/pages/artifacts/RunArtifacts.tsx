import type { ComponentChildren } from "preact";
import { Card, Facts, Problem, Tags } from "../../parts/blocks";
import type { Run } from "../../state/project";
import { useShelf } from "./shelf";
import { VersionLink } from "./VersionLink";

/** The versions that a run used and made. */
export function RunArtifacts({ run }: { run: Run }) {
  const { value: shelf, error } = useShelf();
  const rows = (["input", "output"] as const).flatMap((way): [string, ComponentChildren][] => {
    const links = shelf?.links.filter((link) => link.run_id === run.id && link.direction === way);
    const versions = links?.flatMap((link) => shelf?.versions.get(link.artifact_version_id) ?? []);
    const listed = versions?.map((version) => (
      <div key={version.id} class="with-aliases">
        <VersionLink version={version} />
        <Tags names={version.aliases} />
      </div>
    ));
    return listed?.length ? [[way === "input" ? "Used" : "Made", listed]] : [];
  });
  if (!rows.length) return <Problem message={error} />;
  return (
    <Card title="Artifacts">
      <Facts rows={rows} />
    </Card>
  );
}
