import { keysOf } from "../state/project";

export function Charts() {
  return <p class="note">{keysOf("number").join(", ")}</p>;
}
