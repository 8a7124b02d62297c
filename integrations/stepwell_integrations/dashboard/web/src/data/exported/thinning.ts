// As downsampling.py does. Both pass the cases in tests/cases.json.

/** The places of each bucket's first, last, lowest, highest and first non-finite value. */
export function outline(values: Float64Array, start: number, stop: number, budget: number) {
  const kept = values.subarray(start, stop).every(Number.isFinite) ? 4 : 5;
  const size = stop - start <= budget ? 1 : Math.ceil((stop - start) / Math.floor(budget / kept));
  const places: number[] = [];
  for (let first = start; first < stop; first += size) {
    const last = Math.min(first + size, stop) - 1;
    let [lowest, highest, fault] = [-1, -1, -1];
    for (let at = first; at <= last; at++) {
      if (!Number.isFinite(values[at])) fault = fault < 0 ? at : fault;
      else if (lowest < 0) lowest = highest = at;
      else if (values[at] < values[lowest]) lowest = at;
      else if (values[at] > values[highest]) highest = at;
    }
    for (const place of [first, lowest, highest, fault, last].sort((a, b) => a - b)) {
      if (place > (places.at(-1) ?? -1)) places.push(place);
    }
  }
  return places;
}

/** For each place, the mean of the finite values since the place before, or since `start`. */
export function means(values: Float64Array, places: Float64Array, start = places[0]): Float64Array {
  return places.map((place, index) => {
    let [sum, count] = [0, 0];
    for (let at = index ? places[index - 1] + 1 : start; at <= place; at++) {
      if (Number.isFinite(values[at])) {
        sum += values[at];
        count++;
      }
    }
    return sum / count;
  });
}

export function evenly<Item>(items: Item[], most: number): Item[] {
  if (items.length <= most) return items;
  return Array.from(
    { length: most },
    (_, at) => items[Math.round((at * (items.length - 1)) / (most - 1))],
  );
}
