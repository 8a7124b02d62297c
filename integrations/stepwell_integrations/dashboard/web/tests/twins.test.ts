// What runs both here and in Python. tests/dashboard/test_twins.py checks Python against the same
// cases, and names a file of larger, random ones with Python's answers in MORE_CASES.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { smoothed } from "../src/charts/smoothing";
import { spreadOf } from "../src/charts/spread";
import { gridOf, memberOf, sampled } from "../src/data/exported/alignment";
import { heldPlaces } from "../src/data/exported/held";
import { evenly, outline } from "../src/data/exported/thinning";

type Numbers = (number | string)[];

const files = ["tests/cases.json", process.env.MORE_CASES].filter((file) => file !== undefined);
const tables = files.map((file) => JSON.parse(readFileSync(file, "utf8")));
const casesOf = (name: string) => tables.flatMap((table) => table[name] ?? []);
const doubles = (numbers: Numbers) => Float64Array.from(numbers, Number);

function assertClose(found: Float64Array, expected: Numbers): void {
  assert.equal(found.length, expected.length);
  for (const [at, value] of doubles(expected).entries()) {
    const isClose = Object.is(found[at], value) || Math.abs(found[at] - value) < 1e-9;
    assert.ok(isClose, `${found[at]} is not ${value}, at ${at}`);
  }
}

function aligned(runs: [Numbers, Numbers][], budget: number, zoom = null, log = false) {
  const members = runs.map(([x, values]) => memberOf(doubles(x), doubles(values)));
  const grid = gridOf(members, budget, zoom, log);
  return members.map((member) => sampled(member, grid));
}

test("thinning", () => {
  for (const { values, budget, places } of casesOf("outline")) {
    assert.deepEqual(outline(doubles(values), 0, values.length, budget), places);
  }
  for (const { length, most, places } of casesOf("evenly")) {
    assert.deepEqual(evenly([...Array(length).keys()], most), places);
  }
});

test("a metric on the x axis", () => {
  for (const { axis, points, places } of casesOf("held")) {
    const [axisSteps, axisRows, steps, rows] = [...axis, ...points].map(doubles);
    assertClose(heldPlaces(axisSteps, axisRows, steps, rows), places);
  }
});

test("aligning runs", () => {
  for (const { runs, budget, zoom, log, members } of casesOf("aligned")) {
    for (const [at, member] of aligned(runs, budget, zoom, log).entries()) {
      for (const [name, column] of Object.entries(member)) assertClose(column, members[at][name]);
    }
  }
});

for (const { name, runs, budget, ...expected } of casesOf("groups")) {
  test(`the mean of ${name}`, () => {
    const members = aligned(runs, budget).map((member) => ({ ...member, y: member.value }));
    const [range, std] = [spreadOf(members, "range"), spreadOf(members, "std")];
    assertClose(range.x, expected.x);
    assertClose(range.y, expected.mean);
    assertClose(range.band[0], expected.min);
    assertClose(range.band[1], expected.max);
    assertClose(
      std.band[1].map((edge, at) => edge - std.y[at]),
      expected.std,
    );
  });
}

test("smoothing", () => {
  for (const { weight, total, place, step, value, mean = value, ...rest } of casesOf("smoothed")) {
    const columns = { place, value, mean, step: step ?? place, x: place };
    const arrays = Object.entries(columns).map(([name, column]) => [name, doubles(column)]);
    const curve = { total, resumes: [], branches: [], ...Object.fromEntries(arrays) };
    assertClose(smoothed(curve, weight, !!step), rest.smoothed);
  }
});
