import { library } from "../data/library";
import { Search, Switch } from "../parts/controls";
import { useSettled } from "../parts/hooks";
import { setting } from "../state/address";
import { keysOf } from "../state/project";
import { LoggedPage } from "./logged/Logged";
import { OneTable } from "./logged/OneTable";

export function Tables() {
  const rowSearch = useSettled(setting("rows"));
  const byStep = <Switch name="stepwise" label="Step by step" />;
  if (library.live && !setting("stepwise") && keysOf("table").length) {
    return <OneTable tools={byStep} />;
  }
  const tools = (
    <>
      <Search name="rows" label="Filter rows" icon="filter" />
      <span class="spacer" />
      {library.live ? (
        byStep
      ) : (
        <span class="muted">
          To filter by column or align across steps, open the project with{" "}
          <code>stepwell show</code>
        </span>
      )}
    </>
  );
  return (
    <LoggedPage
      kind="table"
      name="tables"
      example={'stepwell.log({"errors": stepwell.Table(dataframe=frame)})'}
      pageSize={4}
      tools={tools}
      rowSearch={rowSearch}
    />
  );
}
