import { link } from "../../state/address";
import type { Run } from "../../state/project";
import { highlighted } from "../../state/selection";

/** Handlers for a group of marks, each with its run's index in `data-run`. */
export function pointing(runs: Run[]) {
  const runAt = ({ target }: Event) => runs[Number((target as SVGElement).dataset.run)];
  return {
    onPointerOver(event: Event) {
      highlighted.value = [runAt(event).id];
    },
    onPointerLeave: pointAtNothing,
    onClick(event: Event) {
      location.hash = link("run", { run: runAt(event).id });
    },
  };
}

export function pointAtNothing(): void {
  highlighted.value = [];
}
