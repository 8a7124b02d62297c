import { LoggedPage } from "./logged/Logged";

const EXAMPLE = 'stepwell.log({"notes": stepwell.Markdown("# Findings")})';

export function Reports() {
  return <LoggedPage kind="report" name="reports" example={EXAMPLE} pageSize={4} />;
}
