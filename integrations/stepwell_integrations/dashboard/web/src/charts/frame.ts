// uPlot, set up to lay out the axes and the grid around a painting, and to report drags.

import "uplot/dist/uPlot.min.css";
import uPlot from "uplot";
import { FONT, inks } from "../state/theme";
import type { Sheet } from "./painting";
import type { Scale, Tick } from "./scale";

export interface Picture {
  x: Scale;
  y: Scale;
  paint(sheet: Sheet): void;
}

const LABEL_FONT = `11px ${FONT}`;
const LETTER = 6.6; // pixels

/** As many ticks as have room for their labels. */
function sideBySide(scale: Scale, width: number): Tick[] {
  for (let count = Math.floor(width / 64); ; count--) {
    const ticks = scale.ticks(count);
    const widest = Math.max(...ticks.map(([, label]) => label.length)) * LETTER;
    if (count <= 2 || ticks.length * (widest + 12) <= width) return ticks;
  }
}

/** The frame asks for the picture at each redraw. A drag is reported in shares of the x axis. */
export function frameIn(
  holder: HTMLElement,
  picture: () => Picture,
  onDrag: (from: number, to: number) => void,
): uPlot {
  function axis(name: "x" | "y"): uPlot.Axis {
    const ticks = ({ width, height }: uPlot) =>
      name === "x"
        ? sideBySide(picture().x, width - 60)
        : picture().y.ticks(Math.floor(height / 36));
    return {
      font: LABEL_FONT,
      stroke: () => inks.peek().muted,
      grid: { stroke: () => inks.peek().grid, width: 1 },
      ticks: { show: false },
      gap: 6,
      space: 1,
      splits: (frame) =>
        ticks(frame).map(([value]) => Math.min(Math.max(picture()[name].share(value), 0), 1)),
      values: (frame) => ticks(frame).map(([, label]) => label),
      size: (_, labels) =>
        name === "x"
          ? 26
          : Math.max(44, ...(labels ?? []).map((label) => 16 + LETTER * label.length)),
    };
  }

  function draw(frame: uPlot): void {
    const { ctx, bbox } = frame;
    const ratio = uPlot.pxRatio;
    ctx.save();
    ctx.setTransform(ratio, 0, 0, ratio, bbox.left, bbox.top);
    picture().paint({
      ...picture(),
      pen: ctx,
      width: bbox.width / ratio,
      height: bbox.height / ratio,
    });
    ctx.restore();
  }

  function dragged(frame: uPlot): void {
    const { left, width } = frame.select;
    frame.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    const whole = frame.over.clientWidth;
    if (width > 4) onDrag(left / whole, (left + width) / whole);
  }

  const shares = (): uPlot.Scale => ({ time: false, auto: false, range: [0, 1] });
  const options: uPlot.Options = {
    width: holder.clientWidth,
    height: holder.clientHeight,
    padding: [9, 24, 0, 0],
    legend: { show: false },
    cursor: { x: false, y: false, points: { show: false }, drag: { setScale: false } },
    scales: { x: shares(), y: shares() },
    axes: [axis("x"), axis("y")],
    series: [{}, {}],
    hooks: { draw: [draw], setSelect: [dragged] },
  };
  return new uPlot(
    options,
    [
      [0, 1],
      [null, null],
    ],
    holder,
  );
}
