import { Icon } from "../../parts/Icon";
import { link } from "../../state/address";
import type { Version } from "./shelf";

export const VersionLink = ({ version: { spec } }: { version: Version }) => (
  <a class="run-link version-link" href={link("artifacts", { artifact: spec })} title={spec}>
    <Icon name="box" />
    <span>{spec}</span>
  </a>
);
