// Finds names by words, globs and regular expressions, whatever their case.

type Test = (name: string) => boolean;

const GLOB = /[*?]/;
const REGULAR = /[\^$|\\([+{]|\.\*/;

function regular(source: string): Test {
  try {
    const pattern = new RegExp(source, "is");
    return (name) => pattern.test(name);
  } catch {
    return () => false; // it is still being typed
  }
}

/** As in Python's `keys`: it covers the whole name, and `*` takes in slashes. */
function glob(text: string): Test {
  const literal = (part: string) => part.replace(/[.+^${}()|[\]\\]/g, "\\$&").replaceAll("?", ".");
  const [first, ...middle] = text.split("*").map(literal);
  const last = middle.pop();
  // Each part takes its first match for good, so that many stars cannot take long.
  const parts = middle.map((part, at) => `(?=(.*?${part}))(?:\\${at + 1})`).join("");
  return regular(`^${first}${parts}${last === undefined ? "" : `.*${last}`}$`);
}

function testOf(word: string): Test {
  const [lower, between] = [word.toLowerCase(), /^\/(.+)\/$/.exec(word)?.[1]];
  const tests: Test[] = [(name) => name.toLowerCase().includes(lower)];
  if (GLOB.test(word)) tests.push(glob(word));
  if (REGULAR.test(word)) tests.push(regular(between ?? word));
  return (name) => tests.some((test) => test(name));
}

let last = { search: "", tests: [] as Test[] }; // some pages search one name at a time

/** The names that every word of a search finds. */
export function searched(names: string[], search: string): string[] {
  if (search !== last.search) last = { search, tests: search.split(/\s+/).map(testOf) };
  const { tests } = last;
  return names.filter((name) => tests.every((test) => test(name)));
}
