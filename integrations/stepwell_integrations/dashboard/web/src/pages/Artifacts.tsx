import "./Artifacts.css";
import { fieldsOf, flatten, groupBy, seconds } from "../data/values";
import { asFacts, Card, Empty, Facts, Problem, RunById, Tags } from "../parts/blocks";
import { Search, searched, useFirst } from "../parts/controls";
import { formatBytes, formatTime, plural } from "../parts/format";
import { link, setting } from "../state/address";
import { AliasButton, AliasHistory } from "./artifacts/Aliases";
import { Files } from "./artifacts/Files";
import { Lineage } from "./artifacts/Lineage";
import { type Shelf, useShelf, type Version } from "./artifacts/shelf";

export function Artifacts() {
  const { value: shelf, error } = useShelf();
  if (!shelf) return error ? <Problem message={error} /> : <div class="loading" />;
  const versions = [...shelf.versions.values()];
  if (!versions.length) {
    return (
      <Empty
        title="No artifacts yet"
        icon="box"
        code={'run.log_artifact("model.pt", type="model")'}
      >
        Data sets and models appear here, with their versions and the runs that made and used them.
      </Empty>
    );
  }
  const spec = setting("artifact");
  const chosen = spec ? versions.find((version) => namesOf(version).includes(spec)) : versions[0];
  const found = versions.filter((version) => {
    const words = [...namesOf(version), version.artifact.type].join(" ");
    return searched([words], setting("artifacts")).length;
  });
  return (
    <div class="artifacts">
      <nav aria-label="Artifacts">
        <Search name="artifacts" label="Search artifacts" />
        <Problem message={error} />
        <Listing versions={found} chosen={chosen} />
      </nav>
      {chosen ? (
        <Details key={chosen.id} shelf={shelf} version={chosen} />
      ) : (
        <Empty title={`There is no ${spec}`} icon="box">
          It may have been deleted, or left out of this export.
        </Empty>
      )}
    </div>
  );
}

const namesOf = ({ spec, aliases, artifact }: Version) => [
  spec,
  ...aliases.map((alias) => `${artifact.name}:${alias}`),
];

interface ListProps {
  versions: Version[];
  chosen?: Version;
}

function Listing({ versions, chosen }: ListProps) {
  const [groups, more] = useFirst([...groupBy(versions, (each) => each.artifact_id)], 30);
  return (
    <>
      {groups.map(([id, members]) => (
        <Versions key={id} versions={members} chosen={chosen} />
      ))}
      {more}
      {!versions.length && <p class="note">No artifact matches.</p>}
    </>
  );
}

/** The newest, and any that has an alias. */
function Versions({ versions, chosen }: ListProps) {
  const [{ artifact }] = versions;
  const [newest, more] = useFirst(versions, 8);
  const shown = versions.filter((v, at) => at < newest.length || v.aliases.length || v === chosen);
  return (
    <Card title={artifact.name} aside={<span class="header-fact">{artifact.type}</span>}>
      {shown.map((version) => (
        <a
          key={version.id}
          href={link("artifacts", { artifact: version.spec })}
          aria-label={version.spec}
          aria-current={version === chosen}
        >
          <b>v{version.version}</b>
          <Tags names={version.aliases} />
          <span class="muted">{formatBytes(version.size_bytes)}</span>
        </a>
      ))}
      {shown.length < versions.length && more}
    </Card>
  );
}

function Details({ shelf, version }: { shelf: Shelf; version: Version }) {
  const { spec } = version;
  const users = shelf.links.filter(
    (link) => link.artifact_version_id === version.id && link.direction === "input",
  );
  const maker = <RunById id={version.producer_run_id} name={version.producer_run_name} />;
  const metadata = asFacts(flatten(fieldsOf(version.metadata)));
  return (
    <div>
      <header>
        <h2>{spec}</h2>
        <Tags names={version.aliases} />
        <span class="spacer" />
        <AliasButton shelf={shelf} version={version} />
        <p class="muted text">{version.description}</p>
      </header>
      <div class="card">
        <Facts
          rows={[
            ["Made by", maker],
            ["Used by", plural(users.length, "run")],
            ["Logged", formatTime(seconds(version.created_at))],
            ["Size", formatBytes(version.size_bytes)],
            ["Digest", version.manifest_digest],
            [
              "In Python",
              <code key="use">run.use_artifact({JSON.stringify(spec)}).download()</code>,
            ],
          ]}
        />
      </div>
      <AliasHistory shelf={shelf} version={version} />
      <Card title="Lineage">
        <Lineage shelf={shelf} version={version} />
      </Card>
      <Files version={version} />
      {metadata.length > 0 && (
        <Card title="Metadata">
          <Facts rows={metadata} />
        </Card>
      )}
    </div>
  );
}
