// These read well on both themes, and neighbours differ for colour-blind eyes too.
const PALETTE = [
  "#3b82f6",
  "#f08c1a",
  "#10a37f",
  "#e5484d",
  "#8e5cf0",
  "#14b3d1",
  "#e254a8",
  "#84a91c",
  "#a9714b",
  "#71809b",
  "#d9b310",
  "#4b55d6",
  "#2f8f46",
  "#b93a80",
  "#0e8aa8",
  "#d9662b",
  "#b58af2",
  "#5fc79a",
  "#f28b8b",
  "#7db4f5",
];

export function colourAt(index: number): string {
  return PALETTE[index] ?? `hsl(${(index * 137.508) % 360} 62% ${[46, 60, 53][index % 3]}%)`;
}

/** Hands out colours in order of first sight, so that none changes when more arrive. */
export function colourer(): (name: string) => string {
  const given = new Map<string, string>();
  return (name) => {
    const colour = given.get(name) ?? colourAt(given.size);
    given.set(name, colour);
    return colour;
  };
}

/** From blue through teal and green to amber, for a share from 0 to 1. */
export function shade(share: number): string {
  return `hsl(${250 - 210 * share} ${58 + 30 * share * share}% ${58 - 56 * share * (1 - share) - 6 * share}%)`;
}
