// One cell of a logged table, with what was searched for marked.

import { useState } from "preact/hooks";
import type { Json } from "../../data/model";
import { fieldsOf } from "../../data/values";
import { Value } from "../../parts/Value";
import { Marked } from "../traces/Messages";

const [SHOWN, BEFORE_MATCH] = [500, 100];

export const isLong = (value: Json) =>
  typeof value === "string" ? value.length > 40 : typeof value === "object";

export function Cell({ value, search }: { value: Json; search: string }) {
  if (typeof value === "string") return <Text text={value} search={search} />;
  if (!isChat(value)) return <Value value={value ?? undefined} />;
  return (
    <div class="chat">
      {value.map(({ role, content }, at) => (
        <div key={at}>
          <small>{role}</small>
          <Text text={content} search={search} />
        </div>
      ))}
    </div>
  );
}

function isChat(value: Json): value is { role: string; content: string }[] {
  const isMessage = (item: Json) => {
    const { role, content, ...rest } = fieldsOf(item);
    return typeof role === "string" && typeof content === "string" && !Object.keys(rest).length;
  };
  return Array.isArray(value) && value.length > 0 && value.every(isMessage);
}

/** Of a long text it shows the start, or the part that has the match. */
function Text({ text, search }: { text: string; search: string }) {
  const [isWhole, setWhole] = useState(false);
  const match = search ? text.toLowerCase().indexOf(search.trim().toLowerCase()) : -1;
  const isCut = !isWhole && text.length > SHOWN;
  const start = isCut && match + search.length > SHOWN ? Math.max(match - BEFORE_MATCH, 0) : 0;
  const stop = isCut ? start + SHOWN : text.length;
  return (
    <span class={isLong(text) ? "text long" : "text"}>
      {start > 0 && "…"}
      <Marked text={text.slice(start, stop)} search={search} />
      {stop < text.length && "…"}
      {text.length > SHOWN && (
        <button type="button" class="inline" onClick={() => setWhole(!isWhole)}>
          {isWhole ? "Less" : "More"}
        </button>
      )}
    </span>
  );
}
