// Markdown becomes elements, never markup, so HTML inside it stays text.

import "./Markdown.css";
import { lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h } from "preact";
import { useMemo } from "preact/hooks";

export function Markdown({ text }: { text: string }) {
  return <div class="prose">{useMemo(() => formatted(text), [text])}</div>;
}

const MOST_CHARACTERS = 500_000;
const MOST_MILLISECONDS = 1500;

/** Some text takes quadratic time, such as thousands of unmatched stars. This gives up on it. */
function tokensOf(text: string): Token[] {
  const deadline = performance.now() + MOST_MILLISECONDS;
  const check = (): undefined => {
    if (performance.now() > deadline) throw new RangeError("Out of time");
  };
  // An extension is tried before each token.
  const extensions = { renderers: {}, childTokens: {}, inline: [check], block: [check] };
  return lexer(text, { gfm: true, extensions });
}

function formatted(text: string): ComponentChildren {
  try {
    if (text.length <= MOST_CHARACTERS) return all(tokensOf(text));
  } catch {
    // The time ran out, or the stack did: the lexer calls itself for each level of nesting.
  }
  return (
    <>
      <p class="muted">This is too long or too intricate to format.</p>
      <p class="text">{text}</p>
    </>
  );
}

const all = (tokens: Token[] = []): ComponentChildren => (tokens as MarkedToken[]).map(one);

const WRAPPERS = {
  paragraph: "p",
  blockquote: "blockquote",
  strong: "strong",
  em: "em",
  del: "del",
};

function one(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "paragraph":
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(WRAPPERS[token.type], null, all(token.tokens));
    case "heading":
      return h(`h${token.depth}`, null, all(token.tokens));
    case "hr":
    case "br":
      return h(token.type, null);
    case "code":
      return <pre>{token.text}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "list":
      return token.ordered ? (
        <ol start={Number(token.start)}>{all(token.items)}</ol>
      ) : (
        <ul>{all(token.items)}</ul>
      );
    case "list_item":
      return <li>{all(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token);
    case "link":
      return outward(token.href, all(token.tokens));
    case "image": // loading it would tell another host who reads the report
      return /^data:image\//.test(token.href) ? (
        <img src={token.href} alt={token.text} />
      ) : (
        outward(token.href, token.text || token.href)
      );
    case "text":
      return token.tokens ? all(token.tokens) : withoutEntities(token.text);
    case "escape":
      return token.text;
    case "space":
    case "def":
      return null;
    default:
      return token.raw;
  }
}

function table({ header, rows }: Tokens.Table) {
  const row = (tag: string, cells: Tokens.TableCell[]) =>
    h(
      "tr",
      null,
      ...cells.map((cell) => h(tag, { style: { textAlign: cell.align } }, all(cell.tokens))),
    );
  return (
    <table>
      <thead>{row("th", header)}</thead>
      <tbody>{rows.map((cells) => row("td", cells))}</tbody>
    </table>
  );
}

function outward(href: string, children: ComponentChildren) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return children;
  return (
    <a href={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

function withoutEntities(text: string): string {
  const decoded = (entity: string) =>
    new DOMParser().parseFromString(entity, "text/html").body.textContent ?? entity;
  return text.replace(/&#?\w+;/g, decoded);
}
