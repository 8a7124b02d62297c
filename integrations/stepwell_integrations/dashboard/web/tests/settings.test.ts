// tests/dashboard/test_settings_cases.py runs this, and puts the same cases to Python.

import assert from "node:assert/strict";
import test from "node:test";
import { matches, nearest, parseFilter } from "../src/state/filter";
import { byWeight, comparable, differing, readSetting } from "../src/state/settings";
import cases from "./settings.json";

const asMap = (fields) => new Map(Object.entries(fields));
const passes = (fields, filter) =>
  matches({ settings: asMap(fields) }, parseFilter(filter), () => undefined);

test("text that is read as a number", () => {
  for (const [text, read] of cases.numbers) assert.equal(readSetting(text), read);
});

test("equal settings", () => {
  for (const [a, b, same] of cases.equal) {
    assert.equal(comparable(a) === comparable(b), same, JSON.stringify([a, b]));
  }
});

test("keys that differ", () => {
  for (const [each, keys] of cases.differing) assert.deepEqual(differing(each.map(asMap)), keys);
});

test("filters", () => {
  for (const [fields, key, value, found] of cases.filters) {
    const filter = `${key}=${JSON.stringify(value)}`;
    assert.equal(passes(fields, filter), found, `${filter} on ${JSON.stringify(fields)}`);
    assert.equal(passes(fields, filter.replace("=", "!=")), !found, filter);
  }
  for (const [x, operator, limit, found] of cases.order) {
    assert.equal(passes({ x }, `x${operator}${limit}`), found, x);
  }
});

test("the nearest key", () => {
  const known = ["status", "optimizer/lr", "learning_rate_end", "weight_decay", "val/loss"];
  const typed = ["lr", "val_loss", "wd", "weigth_decay", "Status", "momentum"];
  assert.deepEqual(
    typed.map((each) => nearest(each, known)),
    ["optimizer/lr", "val/loss", "weight_decay", "weight_decay", "status", undefined],
  );
});

test("settings that matter come first", () => {
  const keys = ["alpha", "batch_size", "model_dir", "num_layers", "seed", "train/learning_rate"];
  const expected = [
    "train/learning_rate",
    "batch_size",
    "num_layers",
    "alpha",
    "seed",
    "model_dir",
  ];
  assert.deepEqual(byWeight(keys), expected);
});
