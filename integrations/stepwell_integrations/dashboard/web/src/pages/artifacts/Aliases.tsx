// Moving an alias to a version, and the history of such moves.

import { useState } from "preact/hooks";
import { access, Conflict, edit, mayEdit } from "../../data/editing";
import type { AliasMove } from "../../data/model";
import { seconds } from "../../data/values";
import { Card, Problem } from "../../parts/blocks";
import { Button } from "../../parts/controls";
import { Dialog, TextField, useDialog } from "../../parts/Dialog";
import { formatTime } from "../../parts/format";
import { type Column, Grid } from "../../parts/Grid";
import { useLoaded } from "../../parts/hooks";
import { source } from "../../state/project";
import { SignIn } from "../editing/SignIn";
import type { Shelf, Version } from "./shelf";

interface Props {
  shelf: Shelf;
  version: Version;
}

export function AliasButton(props: Props) {
  const [dialog, open] = useDialog();
  if (!mayEdit.value) return <SignIn />;
  const onClick = () => open((close) => <AliasDialog {...props} onClose={close} />);
  return (
    <>
      <Button label="Set an alias" icon="tag" onClick={onClick} />
      {dialog}
    </>
  );
}

/** Where each alias of the version's artifact is. `latest` moves by itself. */
function placesOf({ shelf, version }: Props): Map<string, string | null> {
  const all = [...shelf.versions.values()].filter((v) => v.artifact_id === version.artifact_id);
  const pairs = all.flatMap((v) => v.aliases.map((alias) => [alias, `v${v.version}`] as const));
  return new Map(pairs.filter(([alias]) => alias !== "latest"));
}

let lastName = "";

function AliasDialog({ onClose, ...props }: Props & { onClose(): void }) {
  const { artifact, spec } = props.version;
  const version = `v${props.version.version}`;
  const [places, setPlaces] = useState(() => placesOf(props));
  const [typed, setTyped] = useState("");
  const [by, setBy] = useState(lastName || (access.peek()?.user ?? ""));
  const alias = typed.trim();
  const seen = places.get(alias) ?? null;

  async function move(): Promise<void> {
    lastName = by;
    try {
      await edit(source.peek(), "alias", { artifact: artifact.name, alias, seen, version, by });
    } catch (error) {
      if (error instanceof Conflict) {
        setPlaces(new Map(places).set(alias, error.current[alias] as string | null));
      }
      throw error;
    }
  }

  return (
    <Dialog
      title={`Set an alias on ${spec}`}
      action={seen && seen !== version ? `Move from ${seen} to ${version}` : "Set"}
      disabled={!alias || seen === version}
      onSubmit={move}
      onClose={onClose}
    >
      <TextField label="Alias" hint="production" value={typed} onInput={setTyped} />
      <div class="tags">
        {[...places]
          .filter(([, place]) => place && place !== version)
          .map(([name, place]) => (
            <Button
              key={name}
              label={`${name} (${place})`}
              pressed={name === alias}
              onClick={() => setTyped(name)}
            />
          ))}
      </div>
      <TextField label="Your name, for the history" value={by} onInput={setBy} />
    </Dialog>
  );
}

const COLUMNS: Column<AliasMove>[] = [
  { id: "at", label: "When", value: ({ at }) => at, cell: ({ at }) => formatTime(seconds(at)) },
  { id: "alias", label: "Alias", value: ({ alias }) => alias },
  { id: "previous", label: "From", value: ({ previous }) => previous ?? undefined },
  { id: "version", label: "To", value: ({ version }) => version ?? "a deleted version" },
  { id: "by", label: "By", value: ({ by }) => by },
];

/** Newest first. An export has none, since it names people. */
export function AliasHistory({ shelf, version: { artifact } }: Props) {
  const read = () => source.value.aliasMoves?.(artifact.name) ?? null;
  const { value: moves, error } = useLoaded(read, [artifact.name, shelf]);
  if (!moves?.length) return <Problem message={error} />;
  return (
    <Card title="Alias history">
      <Grid label="Alias history" rows={moves.toReversed()} columns={COLUMNS} />
    </Card>
  );
}
