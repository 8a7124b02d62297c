import assert from "node:assert/strict";
import { test } from "node:test";
import { shortened } from "../src/charts/labels";
import { searched } from "../src/parts/search";

const KEYS = ["train/loss", "pretrain/loss", "val/Loss", "grad/l1.w", "grad/l12.w", "test[1]/f1"];

test("a search takes words, globs and regular expressions", () => {
  const found: Record<string, string[]> = {
    "": KEYS,
    "LOSS train": ["train/loss", "pretrain/loss"],
    "train/*": ["train/loss"],
    "*/l*s": ["train/loss", "pretrain/loss", "val/Loss"],
    "grad/l?.w": ["grad/l1.w"],
    "test[1]": ["test[1]/f1"],
    "test[1]/*": ["test[1]/f1"],
    "^(train|val)/": ["train/loss", "val/Loss"],
    "l\\d{2}": ["grad/l12.w"],
    "grad.*2": ["grad/l12.w"],
    "(train": [],
  };
  for (const [search, keys] of Object.entries(found)) {
    assert.deepEqual(searched(KEYS, search), keys, search);
  }
  assert.deepEqual(searched(["a".repeat(200)], `${"*a".repeat(30)}*b`), []);
});

test("long names lose only what they share", () => {
  const names = ["resnet-wide-lr0.1-cosine-s1", "resnet-wide-lr0.2-cosine-s1", "short"];
  assert.deepEqual(shortened(names, 10), ["resnet…lr0.1…", "resnet…lr0.2…", "short"]);
  assert.deepEqual(shortened(["a-b-c-", "a-c-b-"], 2), ["a-b-c-", "a-c-b-"]);
});
