// How one run's code differs from the baseline's.

import { Card, Problem } from "../../parts/blocks";
import { Choice, chosenOf, useFirst } from "../../parts/controls";
import { plural } from "../../parts/format";
import { useLoaded } from "../../parts/hooks";
import { runOption } from "../../parts/RunName";
import { type Run, source } from "../../state/project";

interface File {
  path: string;
  change: "added" | "removed" | "modified";
  patch: string;
}

const OPEN_FILES = 5;

interface Props {
  baseline: Run;
  others: Run[];
}

/** Lists first the runs whose code differs, and so opens on one of them. */
export function Code({ baseline, others }: Props) {
  const { value, error } = useLoaded(
    async () => (await source.value.ask<Record<string, number>>("codeVersions", {})) ?? {},
    [[baseline, ...others].map(({ id, status }) => id + status).join()],
  );
  if (!value) return <Problem message={error} />;
  const rank = ({ id }: Run) => (id in value ? Number(value[id] === value[baseline.id]) : 2);
  return <Changes baseline={baseline} others={[...others].sort((a, b) => rank(a) - rank(b))} />;
}

function Changes({ baseline, others }: Props) {
  const options = others.map(runOption);
  const [a, b] = [baseline.id, chosenOf("against", options)];
  const { value, error } = useLoaded(
    async () => ({
      pair: a + b,
      found: await source.value.ask<{ files: File[]; notes: string[] }>("code", { a, b }),
    }),
    [a, b, baseline.status, others.find(({ id }) => id === b)?.status],
  );
  const found = value?.pair === a + b ? value.found : undefined;
  const [files, more] = useFirst(found?.files ?? [], 50);
  if (found === null) return null; // an export leaves code out
  const count = found?.files.length;
  return (
    <section class="code" aria-label="Code">
      <Card
        title={count ? `Code: ${plural(count, "file")} changed from the baseline` : "Code"}
        aside={<Choice name="against" label="Of" options={options} />}
      >
        <Problem message={error} />
        {found?.notes.map((note) => (
          <p key={note} class="note">
            {note}
          </p>
        ))}
        {count === 0 && !found?.notes.length && <p class="note">Identical</p>}
        {files.map((file, at) => (
          <Patch key={b + file.path} file={file} open={at < OPEN_FILES} />
        ))}
        {more}
      </Card>
    </section>
  );
}

const KINDS: Record<string, string> = { "+": "added", "-": "removed", "@": "muted" };

function Patch({ file, open }: { file: File; open: boolean }) {
  const [lines, more] = useFirst(file.patch.trimEnd().split("\n"), 200);
  return (
    <details open={open}>
      <summary>
        {file.path} <span class="badge">{file.change}</span>
      </summary>
      <pre>
        {lines.map((line, at) => (
          <span key={at} class={KINDS[line[0]]}>
            {`${line}\n`}
          </span>
        ))}
      </pre>
      {more}
    </details>
  );
}
