// How a run was launched, from its attempts' provenance.

import type { Json, Tables } from "../../data/model";
import { fieldsOf, flatten, listOf } from "../../data/values";
import { exactText } from "../../parts/format";
import { useLoaded } from "../../parts/hooks";
import { shellLine } from "../../parts/shell";
import { progress, type Run, source } from "../../state/project";

export type Attempt = Tables["stepwell_attempts"];

/** By run id, oldest first. Provenance is stored a moment after an attempt starts. */
export function useAttempts(among: Run[]) {
  const marks = among.map((run) => {
    const { attempts, rows } = progress.value.get(run.id) ?? {};
    return [run.id, run.status, attempts, !rows];
  });
  return useLoaded(async () => new Map(await Promise.all(among.map(attemptsOf))), [String(marks)]);
}

async function attemptsOf(run: Run): Promise<[string, Attempt[]]> {
  const found = await source.value.table("stepwell_attempts", run.id);
  const place = ({ attempt_id }: Attempt) => run.attempts?.indexOf(attempt_id) ?? 0;
  return [run.id, found.toSorted((a, b) => place(a) - place(b))];
}

export function launchOf(attempt: Attempt | undefined) {
  const { packages, command, ...rest } = fieldsOf(attempt?.provenance);
  const line = Array.isArray(command) ? shellLine(command.map(exactText)) : command;
  const versions = listOf(packages).map((entry): [string, Json] => {
    const [name, ...version] = exactText(entry).split(" ");
    return [name, version.join(" ")];
  });
  return { facts: flatten(line ? { command: line, ...rest } : rest), packages: new Map(versions) };
}
