// A picture with axes, which can be zoomed and read with a pointer or the keyboard.

import { signal, useSignalEffect } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type uPlot from "uplot";
import { useSize } from "../parts/hooks";
import { inks } from "../state/theme";
import { frameIn, type Picture } from "./frame";
import type { Sheet } from "./painting";
import { type Axis, setZoom } from "./view";

/** In shares of the axes. The keyboard gives no `y`. */
export interface Spot {
  x: number;
  y?: number;
}

interface Props {
  picture: Picture;
  axis: Axis;
  /** The picture in words. */
  label: string;
  /** Paints over the picture, which stays as it is, and returns what to say of the spot. */
  overlay(sheet: Sheet, spot: Spot | null): ComponentChildren;
  /** Whether there is something to paint over it even without a spot. */
  marked?: boolean;
}

/** Every chart on the same axis shows where the pointer is. */
const crosshair = signal<{ axis: string; x: number; owner: unknown } | null>(null);

const SPARE = 10; // the overlay's margin, for marks at the edges

export function Plot(props: Props) {
  const { picture, axis, label, marked } = props;
  const holder = useRef<HTMLDivElement>(null);
  const hair = useRef<HTMLDivElement>(null);
  const tip = useRef<HTMLDivElement>(null);
  const cover = useRef<HTMLCanvasElement>(null);
  const frame = useRef<uPlot>(null);
  const latest = useRef(props);
  latest.current = props;
  const [width, height] = useSize(holder);
  const [spot, setSpot] = useState<Spot | null>(null);
  const [words, setWords] = useState<ComponentChildren>(null);
  const [frames, setFrames] = useState(0);

  function zoom(from: number, to: number): void {
    const { picture, axis } = latest.current;
    setZoom(axis, [picture.x.value(from), picture.x.value(to)]);
  }

  function point(at: Spot | null): void {
    setSpot(at);
    crosshair.value = at && { axis: axis.id, x: picture.x.value(at.x), owner: holder };
  }

  useLayoutEffect(() => {
    const made = frameIn(holder.current as HTMLElement, () => latest.current.picture, zoom);
    frame.current = made;
    made.hooks.draw?.push(() => setFrames((count) => count + 1));
    return () => made.destroy();
  }, []);

  useLayoutEffect(() => {
    const made = frame.current;
    if (!made || !width) return;
    if (made.width !== width || made.height !== height) made.setSize({ width, height });
    else if (made.status) made.redraw(false, true);
  }, [picture, width, height, inks.value]);

  useLayoutEffect(() => {
    const [canvas, area] = [cover.current, frame.current?.over];
    const pen = canvas?.getContext("2d");
    if (!canvas || !area || !pen) {
      setWords(null);
      return;
    }
    const [width, height, ratio] = [area.clientWidth, area.clientHeight, devicePixelRatio];
    canvas.width = (width + 2 * SPARE) * ratio;
    canvas.height = (height + 2 * SPARE) * ratio;
    canvas.style.cssText = `left:${area.offsetLeft - SPARE}px;top:${area.offsetTop - SPARE}px;width:${width + 2 * SPARE}px`;
    pen.setTransform(ratio, 0, 0, ratio, SPARE * ratio, SPARE * ratio);
    setWords(props.overlay({ ...picture, pen, width, height }, spot));
  }, [props.overlay, spot, frames]);

  useLayoutEffect(() => {
    if (tip.current && frame.current && spot) place(tip.current, frame.current.over, spot);
  }, [words]);

  useSignalEffect(() => {
    const { picture, axis } = latest.current;
    if (crosshair.value && crosshair.value.owner !== holder) setSpot(null);
    const share = crosshair.value?.axis === axis.id ? picture.x.share(crosshair.value.x) : -1;
    const [line, area] = [hair.current, frame.current?.bbox];
    if (!line || !area) return;
    line.hidden = !(share >= 0 && share <= 1);
    line.style.translate = `${(area.left + share * area.width) / devicePixelRatio}px`;
  });

  function onPointer(event: PointerEvent): void {
    const box = frame.current?.over.getBoundingClientRect();
    if (!box) return;
    const x = (event.clientX - box.left) / box.width;
    const y = (box.bottom - event.clientY) / box.height;
    const dragging = event.type === "pointermove" && event.buttons && event.pointerType === "mouse";
    point(x < -0.02 || dragging ? null : { x: Math.min(Math.max(x, 0), 1), y });
  }

  function onKey(event: KeyboardEvent): void {
    const at = spot?.x ?? 0.5;
    const move = (to: number) => () => point({ x: Math.min(Math.max(to, 0), 1) });
    const stride = spot ? (event.shiftKey ? 0.1 : 0.02) : 0;
    const actions: Record<string, () => void> = {
      ArrowLeft: move(at - stride),
      ArrowRight: move(at + stride),
      Home: move(0),
      End: move(1),
      "+": () => zoom(at / 2, (at + 1) / 2),
      "=": () => zoom(at / 2, (at + 1) / 2),
      "-": () => zoom(-at, 2 - at),
      "0": () => setZoom(axis, null),
    };
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  }

  return (
    <div
      class="plot"
      role="application"
      aria-roledescription="chart"
      aria-label={label}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it is read and zoomed with keys
      tabIndex={0}
      onPointerMove={onPointer}
      onPointerDown={onPointer}
      onPointerLeave={(event) => event.pointerType === "mouse" && point(null)}
      onBlur={() => point(null)}
      onDblClick={() => setZoom(axis, null)}
      onKeyDown={onKey}
    >
      <div ref={holder} class="frame" />
      <div ref={hair} class="crosshair" hidden />
      {(spot || marked) && <canvas ref={cover} class="cover" />}
      {spot && words && (
        <div ref={tip} class="readout" role="status">
          {words}
        </div>
      )}
    </div>
  );
}

/** Beside the spot, and inside the window. */
function place(tip: HTMLElement, area: HTMLElement, spot: Spot): void {
  const box = area.getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = tip;
  const x = box.left + spot.x * box.width;
  const left = x + 18 + width < innerWidth - 8 ? x + 18 : x - 18 - width;
  const top = box.bottom - (spot.y ?? 0.5) * box.height - height / 2;
  tip.style.left = `${Math.max(left, 4)}px`;
  tip.style.top = `${Math.max(Math.min(top, innerHeight - height - 8), 8)}px`;
}
