import { LoggedPage } from "./logged/Logged";

const EXAMPLE = 'stepwell.log({"sample": stepwell.Image(pixels)})';

export const Media = () => <LoggedPage kind="media" name="media" example={EXAMPLE} pageSize={12} />;
