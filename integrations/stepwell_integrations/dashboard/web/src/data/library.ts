import { findToken } from "./access";
import { embedded, hosted } from "./exported/files";
import { exported } from "./exported/library";
import { live } from "./live";
import type { Library } from "./model";

function chosen(): Library {
  const { source } = document.documentElement.dataset;
  if (source === "live") return live;
  if (source === "static") return exported(hosted);
  return exported(embedded(document.getElementById("files")?.textContent ?? "{}"));
}

export const library = chosen();
if (library.live) findToken();
