import { Empty } from "../../parts/blocks";
import { plural } from "../../parts/format";
import { change, setting } from "../../state/address";
import { matches, nearest, OWN_FIELDS } from "../../state/filter";
import { keysOf, runs } from "../../state/project";
import { resultOf } from "../../state/results";
import { HIDDEN, isHidden, settingNames, terms } from "../../state/selection";
import { asPath } from "../../state/settings";

/** For a page that lists the filtered runs, when there are none. */
export function NoRuns() {
  if (!runs.value.length) {
    return <Empty title="No runs yet" code={'stepwell.init("my-project", config={"lr": 3e-4})'} />;
  }
  const hidden = runs.value.filter(
    (run) => isHidden(run) && matches(run, terms.value, (key) => resultOf(run, key)),
  );
  if (hidden.length) {
    const filter = `${setting("filter")} tag=${HIDDEN}`.trim();
    return (
      <Empty title="Only hidden runs match" icon="hide">
        <button type="button" class="inline" onClick={() => change({ filter })}>
          Show {plural(hidden.length, "hidden run")}
        </button>
      </Empty>
    );
  }
  return (
    <Empty title="No run matches this filter" icon="filter">
      <Suggestion /> Words match names, groups and tags. Comparisons look like{" "}
      <code>lr&gt;0.01</code>, <code>status=failed</code> or <code>val/loss&lt;0.3</code>.{" "}
      <button type="button" class="inline" onClick={() => change({ filter: null })}>
        Clear the filter
      </button>
    </Empty>
  );
}

/** Offers the nearest key to one that the filter compares and no run has. */
export function Suggestion() {
  const known = [...OWN_FIELDS, ...settingNames.value, ...keysOf("number")];
  const paths = new Set([...known, ...settingNames.value.map(asPath)]);
  const isUnknown = (field: string) => !paths.has(field) && !paths.has(asPath(field));
  const typed = terms.value.find(({ field }) => field && isUnknown(field))?.field;
  if (!typed) return null;
  const key = nearest(typed, known);
  const mend = (word: string, field: string) =>
    field.replaceAll('"', "") !== typed ? word : /[\s<>=!]/.test(key ?? "") ? `"${key}"` : `${key}`;
  const filter = setting("filter").replace(/("[^"]*"|[^\s"<>=!]+)(?=\s*[<>=!])/g, mend);
  return (
    <>
      No run has <code>{typed}</code>.{" "}
      {key && (
        <button type="button" class="inline" onClick={() => change({ filter })}>
          Did you mean {key}?
        </button>
      )}
    </>
  );
}
