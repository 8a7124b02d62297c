// Adds and removes single tags, so that nobody's edit undoes another's.

import { useMemo, useState } from "preact/hooks";
import { edit } from "../../data/editing";
import { groupBy } from "../../data/values";
import { Dialog, TextField } from "../../parts/Dialog";
import { formatCount, plural } from "../../parts/format";
import { runs as allRuns, byName, type Run, source } from "../../state/project";

const MOST_OFFERED = 200;

export function TagDialog({ runs, onClose }: { runs: Run[]; onClose(): void }) {
  const [typed, setTyped] = useState("");
  const [wanted, setWanted] = useState(new Map<string, boolean>());
  const [held, offered] = useMemo(() => {
    const tagsOf = (among: Run[]) => among.flatMap((run) => run.tags).sort(byName);
    const own = groupBy(tagsOf(runs), (tag) => tag);
    const others = [...new Set(tagsOf(allRuns.peek()))].filter((tag) => !own.has(tag));
    return [own, [...own.keys(), ...others.slice(0, MOST_OFFERED)]] as const;
  }, [runs]);
  const chosen = (state: boolean) => [...wanted.keys()].filter((tag) => wanted.get(tag) === state);
  const fresh = typed.split(",").flatMap((tag) => tag.trim() || []);
  const add = [...chosen(true), ...fresh];
  const remove = chosen(false).filter((tag) => held.has(tag) && !fresh.includes(tag));
  return (
    <Dialog
      title={`Tags of ${runs.length === 1 ? runs[0].name : plural(runs.length, "run")}`}
      action="Save"
      disabled={!add.length && !remove.length}
      onSubmit={() => edit(source.peek(), "tags", { runs: runs.map(({ id }) => id), add, remove })}
      onClose={onClose}
    >
      <TextField label="New tags" hint="paper, baseline" value={typed} onInput={setTyped} />
      <div class="options">
        {offered.map((tag) => {
          const count = held.get(tag)?.length ?? 0;
          const isMixed = !wanted.has(tag) && count > 0 && count < runs.length;
          return (
            <label key={tag}>
              <input
                type="checkbox"
                aria-label={tag}
                checked={wanted.get(tag) ?? count === runs.length}
                indeterminate={isMixed}
                onChange={(event) =>
                  setWanted(new Map(wanted).set(tag, event.currentTarget.checked))
                }
              />
              {tag}
              {isMixed && <span class="muted">on {formatCount(count)}</span>}
            </label>
          );
        })}
      </div>
    </Dialog>
  );
}
