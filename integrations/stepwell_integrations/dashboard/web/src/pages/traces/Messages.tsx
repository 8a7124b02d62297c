// A conversation. Users write messages freely, so any field may be missing or of another type.

import type { Json } from "../../data/model";
import { fieldsOf, isFields, listOf } from "../../data/values";
import { useFirst } from "../../parts/controls";
import { exactText } from "../../parts/format";
import { isRich, Value } from "../../parts/Value";
import { unescaped } from "./finding";

const partsOf = (content: Json | undefined) =>
  Array.isArray(content) ? content : content == null || content === "" ? [] : [content];

export const prettyText = (value: Json) =>
  unescaped(typeof value === "string" ? value : JSON.stringify(value, null, 2));

function textOf(part: Json): string {
  const { text } = fieldsOf(part);
  return typeof text === "string" ? text : prettyText(part);
}

/** The start of what was last said in one of these roles. */
export function lastSaid(messages: Json, roles: RegExp): string {
  const said = listOf(messages).map(fieldsOf);
  const last = said.findLast(({ role, content }) => content && roles.test(exactText(role)));
  const parts = partsOf(last?.content).filter((part) => !isRich(part));
  return parts.map(textOf).join(" ").slice(0, 400);
}

export function Messages({ messages, search }: { messages: Json; search: string }) {
  const [shown, more] = useFirst(listOf(messages), 50);
  return (
    <div class="messages">
      {shown.map((message, at) => {
        const { role, content, ...rest } = isFields(message)
          ? message
          : { content: message, role: "" };
        const further = Object.entries<Json>(rest).filter(([, value]) => value !== null);
        return (
          <article key={at} class={role === "user" ? "asked" : undefined}>
            <h4>{exactText(role)}</h4>
            <div>
              {partsOf(content).map((part, index) =>
                isRich(part) ? (
                  <Value key={index} value={part} />
                ) : (
                  <p key={index} class="text">
                    <Marked text={textOf(part)} search={search} />
                  </p>
                ),
              )}
              {further.map(([name, value]) => (
                <pre key={name}>
                  {name}: <Marked text={prettyText(value)} search={search} />
                </pre>
              ))}
            </div>
          </article>
        );
      })}
      {more}
    </div>
  );
}

export function Marked({
  text,
  search,
  most = 200,
}: {
  text: string;
  search: string;
  most?: number;
}) {
  const literal = search.trim().replace(/[^\p{L}\p{N}\s]/gu, (sign) => `\\u{${hex(sign)}}`);
  const pieces = literal ? text.split(new RegExp(`(${literal})`, "iu")) : [text];
  const first = pieces.slice(0, 2 * most);
  return (
    <>
      {first.map((piece, at) => (at % 2 ? <mark key={at}>{piece}</mark> : piece))}
      {pieces.slice(first.length).join("")}
    </>
  );
}

const hex = (sign: string) => sign.codePointAt(0)?.toString(16);
