import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { fault, progress, type Run } from "../state/project";
import { wantResults } from "../state/results";

export interface Loaded<Value> {
  value?: Value;
  error?: string;
}

/**
 * Loads again when `inputs` change, or the server comes back, and meanwhile keeps the last value.
 * An answer that is late is still shown unless a newer one has come, or a busy project would
 * never show any.
 */
export function useLoaded<Value>(load: () => Promise<Value> | null, inputs: unknown[]) {
  const [state, setState] = useState<Loaded<Value>>({});
  const turns = useRef({ asked: 0, shown: 0 }).current;
  const reachable = !fault.value;
  useLayoutEffect(() => {
    const turn = ++turns.asked;
    const show = (next: Loaded<Value>) => {
      if (turn < turns.shown) return;
      turns.shown = turn;
      setState((last) => ({ value: last.value, ...next }));
    };
    load()?.then(
      (value) => show({ value }),
      (error) => show({ error: error.message }),
    );
  }, [...inputs, reachable]);
  return state;
}

/** Makes `resultOf` and `hasKey` answer for these runs and keys. */
export function useResults(runs: Run[], keys: string[] | null): void {
  const inputs = [runs.map((run) => run.id).join(), JSON.stringify(keys), progress.value];
  useLoaded(() => wantResults(runs, keys), inputs);
}

const MARGIN = 200;

/** Whether an element is in or near the window. What is not costs nothing. */
export function useInView(element: RefObject<Element | null>): boolean {
  const [inView, setInView] = useState(false);
  useLayoutEffect(() => {
    if (!element.current) return;
    // The observer's first answer would come a frame later.
    const { top, bottom } = element.current.getBoundingClientRect();
    setInView(top < innerHeight + MARGIN && bottom > -MARGIN);
    const observer = new IntersectionObserver(
      (entries) => setInView(entries[entries.length - 1].isIntersecting),
      { root: element.current.closest("main, dialog"), rootMargin: `${MARGIN}px` },
    );
    observer.observe(element.current);
    return () => observer.disconnect();
  }, [element]);
  return inView;
}

export function useSize(element: RefObject<Element | null>): [width: number, height: number] {
  const [width, setWidth] = useState(0);
  const [height, setHeight] = useState(0);
  useLayoutEffect(() => {
    const measure = () => {
      setWidth(element.current?.clientWidth ?? 0);
      setHeight(element.current?.clientHeight ?? 0);
    };
    const observer = new ResizeObserver(measure);
    if (element.current) observer.observe(element.current);
    measure();
    return () => observer.disconnect();
  }, [element]);
  return [width, height];
}

/** Follows a value once it has stopped changing. */
export function useSettled<Value>(value: Value, milliseconds = 150): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), milliseconds);
    return () => clearTimeout(timer);
  }, [value, milliseconds]);
  return settled;
}
