// The `stepwell plot` command that draws a chart for a paper.

import { useRef, useState } from "preact/hooks";
import { groupBy } from "../data/values";
import { Problem } from "../parts/blocks";
import { Button } from "../parts/controls";
import { Modal } from "../parts/Modal";
import { shellLine } from "../parts/shell";
import { setting } from "../state/address";
import { keySetOf, keysAmong, kindOf, project, type Run, runs, runsById } from "../state/project";
import { grouping } from "../state/selection";
import { type Axis, isLogX, smoothing, zoomOf } from "./view";

export interface Drawn {
  runs: Run[];
  keys: string[];
  axis: Axis;
  system: boolean;
  log: boolean;
}

const MOST_LINES = 28; // as in figure.py
const TIMES: Record<string, string> = { duration: "_runtime", date: "_timestamp" };

const isGrouped = (drawn: Drawn) => !!grouping.value && drawn.runs.length > 1;

const has = (run: Run, keys: string[]) => keys.some((key) => keySetOf(run).includes(key));

/** A run goes by its name if that can be typed and tells it from every other. */
function runOptions({ keys, system, ...drawn }: Drawn): string[] {
  const isPlainKeys = !system && keys.every(kindOf);
  const mayHave = (run: Run) => !isPlainKeys || has(run, keys);
  const chosen = drawn.runs.filter(mayHave);
  if (chosen.length === runs.value.filter(mayHave).length) return [];
  if (!chosen.length) return drawn.runs.flatMap((run) => ["--run", run.id]);
  const namesakes = groupBy(runs.value, (run) => run.name);
  const isPlain = ({ name }: Run) =>
    namesakes.get(name)?.length === 1 && !runsById.value.has(name) && /^\P{C}+$/u.test(name);
  return chosen.toReversed().flatMap((run) => ["--run", isPlain(run) ? run.name : run.id]);
}

function wordsFor(drawn: Drawn): string[] {
  const { keys, axis, system, log } = drawn;
  const [grouped, zoom] = [isGrouped(drawn), zoomOf(axis)];
  const logged = new Set(system || keys.length < 2 ? keys : keysAmong(drawn.runs, keys));
  const file = keys.length === 1 ? keys[0].replace(/[^\w]+/g, "-").replace(/^-|-$/g, "") : "";
  const given = (isSo: unknown, ...words: string[]) => (isSo ? words : []);
  return [
    ...["stepwell", "plot", "--project", project.value ?? ""],
    ...keys.filter((key) => logged.has(key) || !kindOf(key)).flatMap((key) => ["--metric", key]),
    ...given(system, "--system"),
    ...runOptions(drawn),
    ...given(grouped, "--group-by", setting("group").replace(/^config:/, "")),
    ...given(grouped && setting("band") === "range", "--band", "range"),
    ...["--x", TIMES[axis.unit] ?? (Array.isArray(axis.x) ? axis.x[0] : "step")],
    ...given(zoom, "--x-range", ...(zoom ?? []).map(String)),
    ...given(isLogX(axis), "--log-x"),
    ...given(log, "--log-y"),
    ...given(smoothing(), "--smooth", String(smoothing())),
    ...["--to", `${file.slice(0, 60) || "figure"}.pdf`],
  ];
}

export function PlotCommand({ onClose, ...drawn }: Drawn & { onClose(): void }) {
  const text = useRef<HTMLPreElement>(null);
  const [isCopied, setCopied] = useState(false);
  const groups = isGrouped(drawn) ? grouping.value?.(drawn.runs) : null;
  const lines = drawn.keys.length * (groups ?? drawn.runs).length;
  const copy = () => {
    if (text.current) getSelection()?.selectAllChildren(text.current);
    setCopied(document.execCommand("copy")); // the clipboard's own API needs HTTPS
  };
  return (
    <Modal title="Draw this for a paper" onClose={onClose}>
      <pre ref={text}>
        {wordsFor(drawn).map((word, at) => [
          at > 0 && " ",
          <span key={at}>{shellLine([word])}</span>,
        ])}
      </pre>
      {lines > MOST_LINES && (
        <Problem message={`A figure holds ${MOST_LINES} lines. Show fewer runs, or group them.`} />
      )}
      <footer>
        <span class="muted spacer">
          Run it where the project is stored, with <code>--dir</code> if that is not the usual
          folder. It also writes .svg and .png.
        </span>
        <Button label={isCopied ? "Copied" : "Copy"} onClick={copy} />
      </footer>
    </Modal>
  );
}
