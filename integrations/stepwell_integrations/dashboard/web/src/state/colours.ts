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

/**
 * Hands out colours in order of first sight. The tab remembers those of each scope, so that none
 * changes when names come or go, even after a reload.
 */
export function colourer(scope: string): (names: string[]) => (name: string) => string {
  const item = `stepwell-colours ${scope}`;
  const stored: string[] =
    withStorage((storage) => JSON.parse(storage.getItem(item) ?? "[]")) ?? [];
  const places = new Map(stored.map((name, at) => [name, at]));
  return (names) => {
    const known = places.size;
    for (const name of names) if (!places.has(name)) places.set(name, places.size);
    if (places.size > known) {
      withStorage((storage) => storage.setItem(item, JSON.stringify([...places.keys()])));
    }
    return (name) => colourAt(places.get(name) ?? 0);
  };
}

/** Storage can be full, and a sandboxed frame has none. */
function withStorage<Answer>(use: (storage: Storage) => Answer): Answer | undefined {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}

/** From blue through teal and green to amber, for a share from 0 to 1. */
export function shade(share: number): string {
  return `hsl(${250 - 210 * share} ${58 + 30 * share * share}% ${58 - 56 * share * (1 - share) - 6 * share}%)`;
}
