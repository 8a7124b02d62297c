// A trace's spans on one time line. Each opens to show all its fields.

import type { Fields, Json } from "../../data/model";
import { fieldsOf, listOf, seconds } from "../../data/values";
import { useFirst } from "../../parts/controls";
import { exactText, formatDuration } from "../../parts/format";
import { Marked, prettyText } from "./Messages";

const MOST_DEPTH = 8;

const timeOf = (value: Json | undefined) =>
  typeof value === "string" ? seconds(value) : typeof value === "number" ? value : Number.NaN;

function timeline(given: Json) {
  const fields = listOf(given).map(fieldsOf);
  const starts = fields.map((span) => timeOf(span.start_time)).filter(Number.isFinite);
  const origin = starts.reduce((a, b) => Math.min(a, b), starts[0] ?? 0);
  const spans = fields.map((span) => {
    const between = timeOf(span.end_time) - timeOf(span.start_time);
    const length = Number.isFinite(between) ? between : Number(span.duration_ms ?? "none") / 1000;
    const failed = !!span.error || /^(error|failed)$/i.test(exactText(span.status));
    return { span, start: timeOf(span.start_time) - origin || 0, length, failed };
  });
  const total = spans.reduce((end, { start, length }) => Math.max(end, start + (length || 0)), 0);
  return { spans, total };
}

export function Spans({ spans: given, search }: { spans: Json; search: string }) {
  const { spans, total } = timeline(given);
  const [shown, more] = useFirst(spans, 100);
  const byId = new Map(spans.map(({ span }) => [span.id, span]));
  const depthOf = (span: Fields, depth = 0): number => {
    const parent = span.parent_id != null && byId.get(span.parent_id);
    return parent && depth < MOST_DEPTH ? depthOf(parent, depth + 1) : depth;
  };
  const share = (length: number) => `${(100 * length) / total || 0}%`;
  return (
    <div class="spans">
      {shown.map(({ span, start, length, failed }, at) => (
        <details key={at} class={failed ? "failed" : undefined}>
          <summary>
            <span style={{ paddingLeft: `${14 * depthOf(span)}px` }}>
              {exactText(span.name ?? span.id ?? "span")}
              {failed && " (failed)"}
            </span>
            <span class="bar">
              <span style={{ marginLeft: share(start), width: share(length) }} />
            </span>
            <span class="muted number">{formatDuration(length >= 0 ? length : undefined)}</span>
          </summary>
          <pre>
            <Marked text={prettyText(span)} search={search} />
          </pre>
        </details>
      ))}
      {more}
    </div>
  );
}
