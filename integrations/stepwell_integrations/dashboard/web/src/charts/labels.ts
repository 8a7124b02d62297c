import { groupBy } from "../data/values";

const WORD = /[\p{L}\p{N}]+(?:\.\d+)?[^\p{L}\p{N}]*|[^\p{L}\p{N}]+/gu;

/** Cuts from long names the words that all with the same first word share. None become equal. */
export function shortened(names: string[], most: number): string[] {
  const words = names.map((name): string[] => name.match(WORD) ?? []);
  const shared = new Map<string | undefined, Set<string>>();
  for (const [first, alike] of groupBy(words, (each) => each[0])) {
    const common = alike.reduce((kept, own) => kept.filter((word) => own.includes(word)), alike[0]);
    shared.set(first, new Set(alike.length > 1 ? common : []));
  }
  const cut = words.map((own, index) => {
    if (names[index].length <= most) return names[index];
    const drops = (at: number) => at > 0 && shared.get(own[0])?.has(own[at]);
    return own
      .map((word, at) => (!drops(at) ? word : drops(at - 1) ? "" : "…"))
      .join("")
      .replace(/[-_/. ]+…/g, "…");
  });
  return new Set(cut).size === new Set(names).size ? cut : names;
}
