import { Search } from "../parts/controls";
import { useSettled } from "../parts/hooks";
import { setting } from "../state/address";
import { LoggedPage } from "./logged/Logged";

export function Tables() {
  return (
    <LoggedPage
      kind="table"
      name="tables"
      example={'stepwell.log({"errors": stepwell.Table(dataframe=frame)})'}
      pageSize={4}
      tools={<Search name="rows" label="Filter rows" icon="filter" />}
      rowSearch={useSettled(setting("rows"))}
    />
  );
}
