import { Empty } from "../../parts/blocks";
import { change } from "../../state/address";
import { runs } from "../../state/project";

/** For a page that lists the filtered runs, when there are none. */
export function NoRuns() {
  if (!runs.value.length) {
    return <Empty title="No runs yet" code={'stepwell.init("my-project", config={"lr": 3e-4})'} />;
  }
  return (
    <Empty title="No run matches this filter" icon="filter">
      Words match names, groups and tags. Comparisons look like <code>lr&gt;0.01</code>,{" "}
      <code>status=failed</code> or <code>val/loss&lt;0.3</code>.{" "}
      <button type="button" class="inline" onClick={() => change({ filter: null })}>
        Clear the filter
      </button>
    </Empty>
  );
}
